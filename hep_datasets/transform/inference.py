"""Both passes on events in memory, through the code that a build uses."""

from collections.abc import Mapping
from typing import Any

import awkward as ak
import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error, suggestion
from hep_datasets.basics.messages import warn
from hep_datasets.columns.jagged import Chunk, share_offsets
from hep_datasets.expressions.scope import Scope
from hep_datasets.expressions.syntax import branches_in
from hep_datasets.planning.frozen import expressions_of
from hep_datasets.planning.schemas import source_names
from hep_datasets.readers.leaves import leaves, to_jagged
from hep_datasets.schema.branches import TEXT, type_text
from hep_datasets.schema.specs import SpecsData
from hep_datasets.transform.conforming import conformed
from hep_datasets.transform.heads import Origin
from hep_datasets.transform.inputs import Values, group_values
from hep_datasets.transform.packing import Form, pack
from hep_datasets.transform.padding import Padder


def transform(specs: SpecsData, events: Any) -> dict[str, Array]:
    scope, absent = _scope(specs, events, ())
    values = _values(specs, scope, absent)
    rows = np.arange(scope.events)
    for found in values if specs.non_finite == "error" else ():
        bad = found.non_finite(scope)
        Origin(rows).refuse(bad, f"{found.feature.name} is not finite, and non_finite is error")
    shapes = [(found.feature.jagged, 8, found.feature.places) for found in values]
    form = Form(np.dtype([("unused", "u1")]), np.array(shapes, np.int64))
    columns, lacking = (
        [found.with_gaps() for found in values],
        np.array([found.absent for found in values]),
    )
    packed = pack(form, np.zeros(scope.events, form.head), columns, lacking, rows, rows)
    return {
        name.removeprefix("inputs/"): array
        for name, array in Padder(specs, form).inputs(packed).items()
    }


def passes(specs: SpecsData, events: Any) -> Array:
    scope, absent = _scope(specs, events, specs.select)
    keep = np.ones(scope.events, bool)
    for text in specs.select:
        keep &= scope.passes(text)
    for found in _values(specs, scope, absent) if specs.non_finite == "drop" else ():
        keep &= ~found.non_finite(scope)
    return keep


def _values(specs: SpecsData, scope: Scope, absent: set[str]) -> list[Values]:
    return [
        found
        for group in specs.groups
        for found in group_values(group, scope, absent, specs.define)
    ]


def _records(events: Any) -> Any:
    def column(values: Any) -> Any:
        return (
            ak.from_iter(values) if getattr(values, "dtype", None) == np.dtype(object) else values
        )

    try:
        return ak.Array(
            {name: column(own) for name, own in events.items()}
            if isinstance(events, Mapping)
            else events
        )
    except (TypeError, ValueError) as error:
        expected = (
            "an array of events, such as events[:1] for one, or a mapping of equally long arrays"
        )
        raise Error(f"expected {expected}: {str(error).splitlines()[0]}") from None


def _scope(specs: SpecsData, events: Any, cuts: tuple[str, ...]) -> tuple[Scope, set[str]]:
    array = _records(events)
    given = {".".join(fields): (fields, branch) for fields, branch in leaves(array.type.content)}
    available = {new: given[old] for new, old in source_names(given, specs.rename).items()}
    texts = [*cuts, *(text for group in specs.groups for text in expressions_of(group))]
    filled = {
        f.expression for group in specs.groups for f in group.features if f.fill is not None
    } - set(cuts)
    required = set(branches_in([text for text in texts if text not in filled], specs.define))
    chunk: Chunk = {}
    branches = {
        name: specs.branches[name]
        for name in branches_in(texts, specs.define)
        if name in specs.branches
    }
    for name, expected in branches.items():
        if name in available:
            fields, branch = available[name]
            branches[name] = found = branch.like(expected)
            if found.problem or (found.depth, found.dtype == TEXT) != (
                expected.depth,
                expected.dtype == TEXT,
            ):
                raise Error(
                    f"{name} is not of the kind that the specs were fitted on: {type_text(expected)}"
                )
            chunk[name] = to_jagged(array.layout, fields, branch)
        elif expected.dtype == "bool":
            warn(f"the events have no branch {name!r}, so it is taken as False")
        elif name in required:
            raise Error(f"the events have no branch {name!r}.{suggestion(name, available)}")
    columns, absent = conformed(share_offsets(chunk), len(array), branches)
    return Scope(columns, len(array), specs.define, {}), absent
