"""Events that a caller hands to the specs, made to look as they did in training."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np

from hep_datasets.basics.errors import Error, suggestion
from hep_datasets.basics.messages import listing, warn
from hep_datasets.columns.jagged import Jagged
from hep_datasets.planning.input_branches import source_names
from hep_datasets.planning.renames import Renames, open_renames, renames_text
from hep_datasets.readers.leaves import Fields, leaves, to_jagged
from hep_datasets.readers.preproc import PreprocessingFunction, Preprocessor, note_of_function
from hep_datasets.schema.branches import Branch
from hep_datasets.schema.preproc import warning_of_preproc
from hep_datasets.schema.specs import SpecsData


@dataclass(frozen=True)
class GivenEvents:
    """An Awkward array of records, with its leaves under the names that the specs use."""

    array: Any
    leaves: dict[str, tuple[Fields, Branch]]

    def column(self, name: str) -> Jagged:
        fields, branch = self.leaves[name]
        return to_jagged(self.array.layout, fields, branch)


def given_events(specs: SpecsData, records: Any, preproc: Any, sample: str | None) -> GivenEvents:
    """Applies the function, and then the renames, as a build does."""
    events = _named(_as_awkward(records))
    note = None
    if isinstance(preproc, str | os.PathLike):
        loaded = Preprocessor.of(preproc)
        events = _preprocessed(events, loaded.load())
        note = loaded.note
    elif preproc is not None:
        events = _preprocessed(events, preproc)
        note = note_of_function(preproc)
    for message in warning_of_preproc(specs.preproc, note):
        warn(message)

    old_names = source_names(events.leaves, _renames(specs, sample, events))
    return GivenEvents(events.array, {new: events.leaves[old] for new, old in old_names.items()})


def _renames(specs: SpecsData, sample: str | None, events: GivenEvents) -> Renames:
    samples = specs.sample_renames
    if sample is None:
        undecided = open_renames(specs, events.leaves, stated={})
        if undecided:
            warn(
                f"in training, only some samples had the renames {renames_text(undecided)}; give "
                f"sample= the one to read these events as: {listing(samples)}"
            )
        return specs.rename
    if samples and sample not in samples:
        hint = suggestion(str(sample), samples)
        raise Error(f"the specs have no sample {sample!r}; there are {listing(samples)}.{hint}")
    return specs.rename | samples.get(sample, {})


def _named(array: Any) -> GivenEvents:
    found = leaves(array.type.content)
    return GivenEvents(array, {".".join(fields): (fields, branch) for fields, branch in found})


def _preprocessed(events: GivenEvents, function: PreprocessingFunction) -> GivenEvents:
    from hep_datasets.readers.preprocessed import preprocessed  # which loads pyarrow

    schema = {name: branch for name, (_, branch) in events.leaves.items() if not branch.problem}
    chunk = {name: events.column(name) for name in schema}
    if not len(events.array):
        return events
    return _named(ak.from_arrow(preprocessed(chunk, schema, function)))


def _as_awkward(records: Any) -> Any:
    try:
        if isinstance(records, Mapping):
            return ak.Array({name: _as_column(values) for name, values in records.items()})
        return ak.Array(records)
    except (TypeError, ValueError) as error:
        raise Error(
            "expected an array of events, such as events[:1] for one, or a mapping of equally "
            f"long arrays: {str(error).splitlines()[0]}"
        ) from None


def _as_column(values: Any) -> Any:
    """Awkward takes an array of Python objects, such as uproot's NumPy lists, only one by one."""
    if getattr(values, "dtype", None) == np.dtype(object):
        return ak.from_iter(values)
    return values
