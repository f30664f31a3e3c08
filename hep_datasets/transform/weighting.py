"""The factors that need a whole sample: cross sections, and the balance between classes."""

import collections
from collections.abc import Mapping, Sequence
from fractions import Fraction

from hep_datasets.basics.errors import Error
from hep_datasets.planning.labels import GENERATOR_WEIGHT
from hep_datasets.planning.plan import Plan
from hep_datasets.readers.table import Description
from hep_datasets.recipe.files import InputFile
from hep_datasets.recipe.model import Recipe, Sample
from hep_datasets.transform.exact import UNIT
from hep_datasets.transform.statistics import Summary


def sample_factors(
    recipe: Recipe,
    plan: Plan,
    files: Sequence[tuple[InputFile, Description]],
    summary: Summary | None,
    partial: bool,
) -> tuple[float, ...] | None:
    """Cross section times luminosity over the sum of generator weights, or 1, for each sample.

    `files` includes those without events. Returns None if that takes a `summary` and there is none.
    """
    factors = []
    for index, sample in enumerate(recipe.samples):
        generator = plan.weights[index].generator if plan.weights else None
        if not (generator and sample.cross_section):
            factors.append(1.0)
            continue
        total = Fraction(sample.sum_weights or 0)
        if partial or not total:
            # The Runs tree adds up genWeight over whole files, and says nothing of other weights or of a part.
            use_runs = (
                generator == GENERATOR_WEIGHT
                and not partial
                and not _is_cut_short(sample, index, files)
            )
            total = Fraction(0)
            for file, description in files:
                if file.sample == index and use_runs and description.sum_weights is not None:
                    total += Fraction(description.sum_weights)
                elif file.sample == index:
                    if summary is None:
                        return None
                    total += summary.get("generated", file.index) * UNIT
        if total <= 0 and (summary is None or summary.get("events", index, 0)):
            raise Error(
                f"{recipe.source}: {sample.key}cross_section: the generator weights add up to {float(total):g}"
            )
        factors.append(
            sample.cross_section * recipe.luminosity / float(total) if total > 0 else 0.0
        )
    return tuple(factors)


def _is_cut_short(
    sample: Sample, index: int, files: Sequence[tuple[InputFile, Description]]
) -> bool:
    start, stop = sample.entries or (0, None)
    return bool(
        start
        or (stop and stop < sum(found.entries for file, found in files if file.sample == index))
    )


def balance_factors(
    plan: Plan, summary: Summary, factors: Sequence[float], names: Mapping[int, str]
) -> dict[str, dict[int, float]]:
    """By split and label. Within a split, every class gets the same total, and the mean weight is 1."""
    found: dict[str, dict[int, float]] = {}
    for split in plan.splits.names if plan.balance else ():
        totals: dict[int, Fraction] = collections.defaultdict(Fraction)
        for name, amount in summary.under("class_weight", split).items():
            label, sample = map(int, name.split("/"))
            totals[label] += amount * UNIT * Fraction(factors[sample])
        for label, total in totals.items():
            if total <= 0:
                what = f"the weights of class {names.get(label, label)} add up to {float(total):g} in {split}"
                raise Error(
                    f"{plan.source}: balance: {what}, so they cannot be scaled to a positive total"
                )
        events = summary.get("split", split)
        found[split] = {
            label: float(events / (len(totals) * total)) for label, total in sorted(totals.items())
        }
    return found
