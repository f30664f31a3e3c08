"""The factors that need a whole sample: cross sections, and the balance between classes."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from hep_datasets.basics.errors import Error
from hep_datasets.planning.input_branches import DescribedFile
from hep_datasets.planning.plan import Plan
from hep_datasets.planning.weights import GENERATOR_WEIGHT
from hep_datasets.recipe.model import Recipe, Sample
from hep_datasets.transform.exact import UNIT
from hep_datasets.transform.summary import Summary


def sample_factors(
    recipe: Recipe,
    plan: Plan,
    files: Sequence[DescribedFile],
    summary: Summary | None,
    *,
    partial: bool,
) -> tuple[float, ...] | None:
    """For each sample, cross section times luminosity over the sum of generator weights, or 1.

    Args:
        recipe: The recipe.
        plan: Its plan.
        files: All readable inputs, those without events too.
        summary: Of pass 1. Without it, the result is None if a sum can come from nowhere else.
        partial: Whether `max_events` leaves events out.
    """
    factors = []
    for index, sample in enumerate(recipe.samples):
        if not (plan.weights and sample.cross_section):
            factors.append(1.0)
            continue
        own_files = [(file, description) for file, description in files if file.sample == index]
        generator = plan.weights[index].generator
        total = _sum_of_generator_weights(sample, generator, own_files, summary, partial)
        if total is None:
            return None
        if total > 0:
            factors.append(sample.cross_section * recipe.luminosity / float(total))
        elif summary and not summary.counts.events_after(index, step=0):
            factors.append(0.0)  # the sample has no events to weight
        else:
            raise Error(
                f"{recipe.source}: {sample.key}cross_section: "
                f"the generator weights add up to {float(total):g}"
            )
    return tuple(factors)


def _sum_of_generator_weights(
    sample: Sample,
    generator: str | None,
    files: Sequence[DescribedFile],
    summary: Summary | None,
    partial: bool,
) -> Fraction | None:
    if sample.sum_weights and not partial:
        return Fraction(sample.sum_weights)
    # The Runs tree adds up genWeight over whole files, and knows no other weight and no part.
    reads_whole_files = not partial and not _is_cut_short(sample, files)
    runs_apply = generator == GENERATOR_WEIGHT and reads_whole_files
    total = Fraction(0)
    for file, description in files:
        if runs_apply and description.generated:
            total += Fraction(description.generated.sum_weights)
        elif summary:
            total += summary.counts.generator_weights.get(file.index, 0) * UNIT
        else:
            return None
    return total


def _is_cut_short(sample: Sample, files: Sequence[DescribedFile]) -> bool:
    if not sample.entries:
        return False
    start, stop = sample.entries
    available = sum(description.entries for _, description in files)
    return start > 0 or (stop is not None and stop < available)


def balance_factors(
    plan: Plan, summary: Summary, factors: Sequence[float], class_names: Mapping[int, str]
) -> dict[str, dict[int, float]]:
    """By split and label. Within a split every class gets the same total, and the mean is 1."""
    by_split: dict[str, dict[int, float]] = {}
    if not plan.balance:
        return by_split
    for split in plan.splits.names:
        by_split[split] = {}
        classes = summary.counts.class_weights.get(split, {})
        for label, by_sample in sorted(classes.items()):
            total = Fraction(0)
            for sample, weight in by_sample.items():
                total += weight * UNIT * Fraction(factors[sample])
            if total <= 0:
                raise Error(
                    f"{plan.source}: balance: the weights of class {class_names.get(label, label)} "
                    f"add up to {float(total):g} in {split}, "
                    "so they cannot be scaled to a positive total"
                )
            by_split[split][label] = float(summary.counts.examples[split] / (len(classes) * total))
    return by_split
