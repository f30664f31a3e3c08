"""What is known after pass 1, and what a user should hear of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hep_datasets.basics.errors import Error
from hep_datasets.building.survey import Survey
from hep_datasets.planning.plan import TRAIN, Plan
from hep_datasets.recipe.model import Recipe
from hep_datasets.schema.cutflow import Cut, cutflow_text
from hep_datasets.schema.specs import SpecsData
from hep_datasets.transform.exact import UNIT
from hep_datasets.transform.finishing import Finisher
from hep_datasets.transform.fitting import remarks
from hep_datasets.transform.statistics import Summary


@dataclass(frozen=True)
class Outcome:
    survey: Survey
    plan: Plan
    summary: Summary
    specs: SpecsData
    factors: tuple[float, ...]

    def finisher(self) -> Finisher:
        return Finisher.of(
            self.plan, self.specs, self.summary, self.survey.inputs.files, self.factors
        )

    def empty_splits(self) -> dict[str, str]:
        """Why each of the splits that got no event got none."""
        splits, total = self.plan.splits, sum(self.summary.under("split").values())
        reasons = [
            f"its fraction is {fraction:g} of only {total:,} events"
            for fraction in splits.fractions
        ]
        reasons += [f"no event meets {text}" for text in splits.expressions]
        reasons = reasons or ["no event of its files is left after the cuts"] * len(splits.names)
        return {
            name: why
            for name, why in zip(splits.names, reasons, strict=True)
            if not self.summary.get("split", name)
        }

    def warnings(self) -> list[str]:
        """Those beyond the plan's own notes."""
        found = [f"skipped {reason}" for reason in self.survey.skipped.values()]
        found += [
            f"the split {name} is empty and is left out: {why}"
            for name, why in self.empty_splits().items()
        ]
        found += [] if self.plan.frozen else remarks(self.specs)
        splits, counts = self.plan.splits, self.summary.under("split")
        total = sum(counts.values())
        for name, wanted in zip(splits.names, splits.fractions, strict=False):
            off = abs(counts.get(name, 0) / total - wanted)
            if off > 5 * math.sqrt(wanted * (1 - wanted) / total) + 1 / total and off > min(
                0.02, wanted / 4
            ):
                by = (
                    ", ".join(item.name.removeprefix("ids/") for item in self.plan.identifiers)
                    or "file name and entry"
                )
                found.append(
                    f"{name} got {counts.get(name, 0) / total:.1%} of the events in place of {wanted:.1%}, because "
                    f"many events repeat the same identifiers ({by}); name others in identifiers"
                )
                break
        before_splits = len(self.plan.steps) - 2
        samples = range(len(self.factors))
        if splits.expressions and (
            lost := sum(self.summary.get("events", i, before_splits) for i in samples) - total
        ):
            found.append(f"{lost:,} events meet no split's expression and are left out")
        return found


def cutflow(
    recipe: Recipe, plan: Plan, summary: Summary, factors: Sequence[float]
) -> dict[str, list[Cut]]:
    def cut(sample: int, step: int) -> Cut:
        weighted = (
            float(summary.get("weights", sample, step) * UNIT) * factors[sample]
            if plan.weights
            else None
        )
        return Cut(plan.steps[step], summary.get("events", sample, step), weighted)

    return {
        sample.name: [cut(i, step) for step in range(len(plan.steps))]
        for i, sample in enumerate(recipe.samples)
    }


def check_counts(recipe: Recipe, plan: Plan, summary: Summary, factors: Sequence[float]) -> None:
    counts = summary.under("split")
    if not any(counts.values()):
        problem = "no events are left"
    elif not counts.get(TRAIN) and not plan.frozen:
        problem = "the train split is empty, so there is nothing to fit the scaling on"
    else:
        return
    raise Error(
        f"{plan.source}: {problem}\n{cutflow_text(cutflow(recipe, plan, summary, factors))}"
    )
