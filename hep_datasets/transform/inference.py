"""Both passes on events in memory, through the code that a build uses."""

import collections
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error, suggestion
from hep_datasets.basics.messages import warn
from hep_datasets.columns.jagged import Chunk, share_offsets
from hep_datasets.expressions.syntax import branches_in
from hep_datasets.planning.fields import sources_of
from hep_datasets.schema.branches import TEXT, Branch, type_text
from hep_datasets.schema.example import ExampleSchema, Field
from hep_datasets.schema.groups import Group, Target
from hep_datasets.schema.losses import Tally
from hep_datasets.schema.specs import SpecsData
from hep_datasets.transform.events import Events
from hep_datasets.transform.features import EvaluatedFeature, evaluate_groups
from hep_datasets.transform.given_events import GivenEvents
from hep_datasets.transform.inverse import warn_of_unknown_fills
from hep_datasets.transform.padding import Tallies, padded_group
from hep_datasets.transform.raw import make_raw, whole_columns


def transform(specs: SpecsData, groups: Sequence[Group], given: GivenEvents) -> dict[str, Array]:
    """The tensors and masks of some of the specs' groups or targets, by their own names."""
    needed = _with_their_collections(groups, specs)
    events = _events(specs, given, needed, cuts=())
    evaluated = evaluate_groups(needed, events)
    evaluated = {group.path: evaluated[group.path] for group in groups}
    if specs.non_finite == "error":
        _refuse_non_finite(specs, evaluated, events)

    schema = ExampleSchema(tuple(_field(group, evaluated[group.path]) for group in groups))
    examples = whole_columns(evaluated, schema)
    tallies: Tallies = collections.defaultdict(Tally)
    tensors = {}
    for group in groups:
        field = schema[group.path]
        make_raw(examples, group, field.sources, events.entries)
        batch = padded_group(group, field, examples, tallies)
        tensors[group.name] = batch[field.name]
        tensors[f"{group.name}_mask"] = batch[field.mask_name]
    warn_of_unknown_fills(groups, schema, tallies)
    return tensors


def kept_events(specs: SpecsData, given: GivenEvents) -> Array:
    """Which events pass the specs' cuts, and their rule for values that are not finite."""
    events = _events(specs, given, specs.groups, specs.select)
    is_kept = np.ones(len(events), bool)
    for text in specs.select:
        is_kept &= events.scope.passes(text)
    if specs.non_finite == "drop":
        for features in evaluate_groups(specs.groups, events).values():
            for item in features:
                is_kept &= ~item.is_non_finite(events)
    return is_kept


def _with_their_collections(groups: Sequence[Group], specs: SpecsData) -> list[Group]:
    """A target of objects needs the group that selects them, and needs it first."""
    names = {group.of for group in groups if isinstance(group, Target)}
    return [*(group for group in specs.groups if group.name in names), *groups]


def _refuse_non_finite(
    specs: SpecsData, evaluated: dict[str, list[EvaluatedFeature]], events: Events
) -> None:
    for group in specs.groups:
        for item in evaluated.get(group.path, ()):
            problem = f"{item.feature.name} is not finite, and non_finite is error"
            events.refuse(item.is_non_finite(events), problem)


def _field(group: Group, features: list[EvaluatedFeature]) -> Field:
    dtypes = [item.column.values.dtype.name for item in features]
    absent = [item.absent for item in features]
    return replace(group.as_field(), sources=sources_of(group, dtypes, absent, length_known=True))


def _events(
    specs: SpecsData, given: GivenEvents, groups: Sequence[Group], cuts: Sequence[str]
) -> Events:
    """With the branches that these groups and cuts read, as the specs know them."""
    texts = list(cuts)
    for group in groups:
        texts += group.expressions
    read_by_inputs, required = _needs_of_inputs(specs, groups, cuts)

    chunk: Chunk = {}
    branches = {}
    for name in branches_in(texts, specs.define):
        if name not in specs.branches:
            continue  # a constant, such as pi
        branches[name] = specs.branches[name]
        if name in given.leaves:
            _, branch = given.leaves[name]
            branches[name] = _like_the_fitted(name, branch, specs.branches[name])
            chunk[name] = given.column(name)
        elif specs.preproc and not len(given.array):
            continue  # only an event would show what the function adds
        elif branches[name].dtype == "bool" and name in read_by_inputs:
            warn(f"the events have no branch {name!r}, so it is taken as False")
        elif name in required:
            raise Error(f"the events have no branch {name!r}.{suggestion(name, given.leaves)}")
    entries = np.arange(len(given.array))
    return Events.of(share_offsets(chunk), entries, branches, specs.define, {})


def _needs_of_inputs(
    specs: SpecsData, groups: Sequence[Group], cuts: Sequence[str]
) -> tuple[set[str], set[str]]:
    """The branches that inputs and cuts read, and those among them that have no fill."""
    with_fill = []
    without_fill = list(cuts)
    for group in groups:
        if isinstance(group, Target):
            continue
        without_fill += group.where
        if group.sort_by:
            without_fill.append(group.sort_by)
        for feature in group.features:
            if feature.fill is None:
                without_fill.append(feature.expression)
            else:
                with_fill.append(feature.expression)
    required = set(branches_in(without_fill, specs.define))
    return required.union(branches_in(with_fill, specs.define)), required


def _like_the_fitted(name: str, given: Branch, fitted: Branch) -> Branch:
    branch = given.like(fitted)
    is_alike = branch.depth == fitted.depth and (branch.dtype == TEXT) == (fitted.dtype == TEXT)
    if branch.problem or not is_alike:
        raise Error(f"{name} is not of the kind that the specs were fitted on: {type_text(fitted)}")
    return branch
