"""The renames that specs remember: those that all samples share, and each sample's own."""

from collections.abc import Collection, Mapping, Sequence

from hep_datasets.basics.messages import listing
from hep_datasets.planning.input_branches import DescribedFile
from hep_datasets.recipe.model import Recipe, Sample
from hep_datasets.schema.specs import SpecsData

Renames = dict[str, str]
"""From names in the files to names in the recipe."""


def common_renames(samples: Sequence[Sample], names: Collection[str]) -> Renames:
    """Those that give one of the `names`, and that every sample has."""
    common = {}
    for old, new in samples[0].rename.items():
        if new in names and all(sample.rename.get(old) == new for sample in samples):
            common[old] = new
    return common


def renames_by_sample(samples: Sequence[Sample], names: Collection[str]) -> dict[str, Renames]:
    """The others that give one of the `names`, or nothing if no sample has any."""
    common = common_renames(samples, names)
    by_sample = {}
    for sample in samples:
        by_sample[sample.name] = {
            old: new for old, new in sample.rename.items() if new in names and old not in common
        }
    if not any(by_sample.values()):
        return {}
    return by_sample


def open_renames(specs: SpecsData, branches: Collection[str], stated: Mapping[str, str]) -> Renames:
    """Renames of some training samples that fit these branches, and that nobody has decided on."""
    decided = set(stated.values())
    found = {}
    for renames in specs.sample_renames.values():
        for old, new in renames.items():
            if old in branches and old != new and new not in decided:
                found[old] = new
    return found


def renames_text(renames: Renames) -> str:
    """As a recipe would have them."""
    return "{" + ", ".join(f"{old!r}: {new!r}" for old, new in renames.items()) + "}"


def warnings_of_renames(
    recipe: Recipe, frozen: SpecsData, files: Sequence[DescribedFile]
) -> list[str]:
    """A sample that is named as one in training is asked only for that one's renames."""
    by_sample: dict[int, Renames] = {}
    for file, description in files:
        sample = recipe.samples[file.sample]
        found = open_renames(frozen, description.schema, sample.rename)
        own_in_training = frozen.sample_renames.get(sample.name, found)
        for old, new in own_in_training.items():
            if old in found:
                by_sample.setdefault(file.sample, {})[old] = new

    warnings = []
    for index, renames in by_sample.items():
        as_they_are = {new: new for new in renames.values()}
        warnings.append(
            f"{recipe.samples[index].key}rename: in training, some samples took "
            f"{listing(as_they_are)} from other branches, which these files have too; write "
            f"rename: {renames_text(renames)} to do the same, or rename: "
            f"{renames_text(as_they_are)} not to"
        )
    return warnings
