"""RNTuples, through uproot."""

import collections
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.columns.jagged import Chunk
from hep_datasets.readers.chunk_size import bounded_runs, entries_of_run
from hep_datasets.readers.leaves import Fields, leaves, to_jagged
from hep_datasets.schema.branches import Branch

_ANONYMOUS_COLLECTION = re.compile(r"_collection\d+")
_DECODED_BYTES_BY_STORED_BITS = {1: 1, 8: 1, 16: 2, 32: 4, 64: 8}
_DECODED_BYTES_OF_SHORTENED_FLOAT = 4


class RNTupleLeaf(NamedTuple):
    """One of our branches."""

    fields: Fields
    """The way to it, starting with a top-level field."""
    branch: Branch
    nbytes: int


class RNTupleReader:
    def __init__(self, ntuple: Any) -> None:
        self._ntuple = ntuple
        self._columns = _ColumnIndex(ntuple)

    @cached_property
    def leaves(self) -> dict[str, RNTupleLeaf]:
        shown = _shown_leaves(self._ntuple)
        leaves_under = collections.Counter(fields[0] for fields, _ in shown)
        stored_bytes = self._columns.stored_bytes()
        leaves_by_name = {}
        for fields, branch in shown:
            top = fields[0]
            nbytes = sum(stored_bytes[column] for column in self._columns.needed_for((top,)))
            leaves_by_name[".".join(fields)] = RNTupleLeaf(
                fields, branch, nbytes // leaves_under[top]
            )
        return leaves_by_name

    def cluster_starts(self) -> list[Array]:
        """One array, because all fields have the same clusters."""
        return [self._first_entries]

    @cached_property
    def _first_entries(self) -> Array:
        clusters = self._ntuple.cluster_summaries
        return np.array([cluster.num_first_entry for cluster in clusters], np.int64)

    def chunks(self, names: Iterable[str], start: int, stop: int) -> Iterator[Chunk]:
        """Whole clusters, because uproot decodes no less."""
        requested = {name: self.leaves[name] for name in names}
        columns = set()
        for leaf in requested.values():
            columns.update(self._columns.needed_for(leaf.fields))
        first_cluster = int(self._first_entries.searchsorted(start, "right")) - 1
        end_cluster = int(self._first_entries.searchsorted(stop, "left"))
        clusters = slice(first_cluster, end_cluster)
        first_entries = self._first_entries[clusters]
        sizes = self._columns.decoded_bytes(clusters, list(columns))
        for run in bounded_runs(first_entries, sizes):
            first, last = entries_of_run(run, first_entries, start, stop)
            yield self._chunk(requested, first, last)

    def _chunk(self, requested: dict[str, RNTupleLeaf], start: int, stop: int) -> Chunk:
        events = self._ntuple.arrays(
            filter_name=lambda name: name in requested, entry_start=start, entry_stop=stop
        )
        chunk = {}
        for name, leaf in requested.items():
            chunk[name] = to_jagged(events.layout, leaf.fields, leaf.branch)
        return chunk


class _ColumnIndex:
    """Which columns hold each field, and how large they are in each cluster."""

    def __init__(self, ntuple: Any) -> None:
        self._stored_bits = [column.nbits for column in ntuple.column_records]
        self._elements = _elements_by_cluster_and_column(ntuple)

        self._columns_of_field = collections.defaultdict[int, list[int]](list)
        for number, column in enumerate(ntuple.column_records):
            self._columns_of_field[column.field_id].append(number)
        for alias in ntuple.alias_column_records:
            self._columns_of_field[alias.field_id].append(alias.physical_id)

        self._top_fields: dict[str, int] = {}
        self._subfields = collections.defaultdict[int, dict[str, int]](dict)
        for field, record in enumerate(ntuple.field_records):
            if record.parent_field_id == field:
                self._top_fields[record.field_name] = field
            else:
                self._subfields[record.parent_field_id][record.field_name] = field

    def needed_for(self, fields: Fields) -> list[int]:
        """The columns on the way to a field and under it, counting those that it projects."""
        if fields[0] not in self._top_fields:
            return []
        return list(self._columns_under(self._top_fields[fields[0]], fields[1:]))

    def _columns_under(self, field: int, path: Fields) -> Iterator[int]:
        yield from self._columns_of_field[field]
        subfields = self._subfields[field]
        if path and path[0] in subfields:
            yield from self._columns_under(subfields[path[0]], path[1:])
            return
        # Either the path has ended, or this level has no name in it, as the items of a list.
        for subfield in subfields.values():
            yield from self._columns_under(subfield, path)

    def stored_bytes(self) -> list[int]:
        """The decompressed size of each column."""
        bits = self._elements * np.array(self._stored_bits, np.int64)
        sizes: list[int] = (bits // 8).sum(axis=0).tolist()
        return sizes

    def decoded_bytes(self, clusters: slice, columns: list[int]) -> Array:
        """The size in memory of these columns together, for each cluster."""
        widths = []
        for column in columns:
            bits = self._stored_bits[column]
            width = _DECODED_BYTES_BY_STORED_BITS.get(bits, _DECODED_BYTES_OF_SHORTENED_FLOAT)
            widths.append(width)
        sizes: Array = self._elements[clusters][:, columns] @ np.array(widths, np.int64)
        return sizes


def _elements_by_cluster_and_column(ntuple: Any) -> Array:
    clusters = ntuple.page_link_list
    elements = np.zeros((len(clusters), len(ntuple.column_records)), np.int64)
    for number, cluster in enumerate(clusters):
        counts = [sum(page.num_elements for page in column.pages) for column in cluster]
        # A column that was added later is not listed in the earlier clusters.
        elements[number, : len(counts)] = counts
    return elements


def _shown_leaves(ntuple: Any) -> list[tuple[Fields, Branch]]:
    """NanoAOD's anonymous collections are left out where projected fields show the same data."""
    records = ntuple.field_records
    projected = {record.source_field_id for record in records}
    top_names = set()
    anonymous = set()
    for field, record in enumerate(records):
        if record.parent_field_id != field:
            continue
        top_names.add(record.field_name)
        if field in projected and _ANONYMOUS_COLLECTION.fullmatch(record.field_name):
            anonymous.add(record.field_name)

    form, _ = ntuple.to_akform()
    shown = []
    for fields, branch in leaves(form.type):
        if not fields:
            continue
        member = fields[-1]
        has_projection = member in top_names or member.replace(".", "_") in top_names
        if not (fields[0] in anonymous and has_projection):
            shown.append((fields, branch))
    return shown
