"""The cuts of frozen specs: `select: specs` applies them, and without it the user hears so."""

from dataclasses import replace

from hep_datasets.basics.errors import Error
from hep_datasets.planning.frozen import refuse_redefinition, without_spaces
from hep_datasets.planning.input_branches import InputBranches
from hep_datasets.recipe.model import Recipe
from hep_datasets.schema.specs import SpecsData

_CUTS_OF_SPECS = "specs"


def with_cuts_of_specs(recipe: Recipe, frozen: SpecsData | None, inputs: InputBranches) -> Recipe:
    """The recipe, with their cuts in place of `specs` in `select`, unless that names a branch."""
    is_name = _CUTS_OF_SPECS in inputs or _CUTS_OF_SPECS in recipe.define
    if _CUTS_OF_SPECS not in recipe.select or is_name:
        return recipe
    if not frozen:
        raise Error("select: specs means the cuts of frozen specs; give specs or --specs")
    refuse_redefinition(recipe, frozen, frozen.select)

    cuts: list[str] = []
    for cut in recipe.select:
        if cut == _CUTS_OF_SPECS:
            cuts += frozen.select
        else:
            cuts.append(cut)
    key_paths = dict.fromkeys(frozen.select, "select: specs") | recipe.key_paths
    return replace(recipe, select=tuple(cuts), key_paths=key_paths)


def warning_of_cuts_left_out(recipe: Recipe, frozen: SpecsData) -> list[str]:
    if recipe.document.get("select") == []:
        return []
    applied = {without_spaces(cut) for cut in recipe.select}
    left_out = [cut for cut in frozen.select if without_spaces(cut) not in applied]
    if not left_out:
        return []
    remedy = "write select: specs in a recipe to apply them, or select: [] to keep every event"
    if recipe.select:
        remedy = "add specs to the list under select to apply them too"
    return [f"specs: training had cuts that are not applied here: {'; '.join(left_out)}; {remedy}"]
