"""Any TTree, through uproot's own objects."""

import collections
import copy
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
import uproot

from hep_datasets.basics.arrays import Array
from hep_datasets.columns.jagged import Chunk
from hep_datasets.readers.leaves import Fields, leaves, to_jagged
from hep_datasets.readers.root.baskets import BranchBaskets, NeededBaskets, prefetched_ranges
from hep_datasets.schema.branches import Branch

_ARRAY_SIZES = re.compile(r"(\[\w+\])+$")
_UNREADABLE_CLASS = (
    uproot.interpretation.identify.UnknownInterpretation,
    uproot.interpretation.objects.CannotBeAwkward,
)


class TTreeLeaf(NamedTuple):
    """One of our branches. A `TBranch` of unsplit objects gives one for each member."""

    tbranch: Any
    fields: Fields
    branch: Branch
    nbytes: int


class TTreeReader:
    def __init__(self, tree: Any) -> None:
        self._tree = tree

    @cached_property
    def leaves(self) -> dict[str, TTreeLeaf]:
        entries = int(self._tree.num_entries)
        leaves_by_name = {}
        for name, tbranch in _named_tbranches(self._tree):
            contents = _contents(tbranch, entries)
            for fields, branch in contents:
                nbytes = _nbytes(tbranch) // len(contents)
                leaves_by_name[_leaf_name(name, fields)] = TTreeLeaf(
                    tbranch, fields, branch, nbytes
                )
        return leaves_by_name

    def cluster_starts(self) -> list[Array]:
        """For each usable branch, the entries at which its baskets start."""
        starts = []
        for leaf in self.leaves.values():
            if not leaf.branch.problem:
                written = leaf.tbranch.member("fWriteBasket")
                starts.append(leaf.tbranch.member("fBasketEntry")[: written + 1])
        return starts

    def chunks(self, names: Iterable[str], start: int, stop: int) -> Iterator[Chunk]:
        requested = {name: self.leaves[name] for name in names}
        tbranches = {id(leaf.tbranch): leaf.tbranch for leaf in requested.values()}
        cursors = {key: _TBranchCursor(tbranch, start, stop) for key, tbranch in tbranches.items()}
        needed = [cursor.needed_baskets() for cursor in cursors.values()]
        for _, last in prefetched_ranges(self._tree.file.source, needed, start, stop):
            yield _chunk_up_to(last, requested, cursors)


class _TBranchCursor:
    """Goes through the entries of a `TBranch` from `start` to `stop`, decoding no basket twice."""

    def __init__(self, tbranch: Any, start: int, stop: int) -> None:
        self._tbranch = tbranch
        self._interpretation = _mended(tbranch.interpretation)
        self._baskets = _baskets_of(tbranch)
        self._position = start
        self._stop = stop
        # Entries from `_position` on that came with a basket that was needed earlier.
        self._ahead: Any = None

    def needed_baskets(self) -> NeededBaskets:
        return self._baskets.needed(self._baskets.holding(self._position, self._stop))

    def advance_to(self, entry: int) -> Any:
        """The Awkward layout of the entries that it passes."""
        events = entry - self._position
        layout = self._ahead
        if layout is None:
            layout = self._decode(self._position, entry)
        elif layout.length < events:
            more = self._decode(self._position + layout.length, entry)
            layout = ak.concatenate([layout, more], highlevel=False)
        self._position = entry
        if layout.length <= events:
            self._ahead = None
            return layout
        self._ahead = layout[events:]
        return layout[:events]

    def _decode(self, start: int, stop: int) -> Any:
        """Goes on to the end of the last basket, because uproot decodes all of it anyway."""
        _, end_of_basket = self._baskets.entries_in(self._baskets.holding(start, stop))
        entry_stop = min(end_of_basket, self._stop)
        return self._tbranch.array(self._interpretation, start, entry_stop).layout


def _mended(interpretation: Any) -> Any:
    """Lets a read of unsplit objects, such as `TVector3`, stop where a basket ends.

    There uproot 5.7.9 looks for the next basket too, which it has not read, and fails.
    """
    if not isinstance(interpretation, uproot.AsStridedObjects):
        return interpretation

    def final_array(arrays: Any, start: int, stop: int, entry_offsets: Any, *rest: Any) -> Any:
        last_basket = max(arrays, default=0)
        offsets_so_far = entry_offsets[: last_basket + 2]
        return interpretation.final_array(arrays, start, stop, offsets_so_far, *rest)

    mended = copy.copy(interpretation)
    mended.final_array = final_array
    return mended


def _chunk_up_to(
    entry: int, requested: dict[str, TTreeLeaf], cursors: dict[int, _TBranchCursor]
) -> Chunk:
    layouts = {key: cursor.advance_to(entry) for key, cursor in cursors.items()}
    chunk = {}
    for name, leaf in requested.items():
        chunk[name] = to_jagged(layouts[id(leaf.tbranch)], leaf.fields, leaf.branch)
    return chunk


def _baskets_of(tbranch: Any) -> BranchBaskets:
    """Baskets that the tree keeps inside itself come last, and have no bytes to fetch."""
    first_entries = np.array(tbranch.entry_offsets, np.int64)
    count = len(first_entries) - 1
    on_disk = count - len(tbranch.embedded_baskets)
    seeks = np.zeros(count, np.int64)
    seeks[:on_disk] = tbranch.member("fBasketSeek")[:on_disk]
    stored_sizes = np.zeros(count, np.int64)
    stored_sizes[:on_disk] = tbranch.member("fBasketBytes")[:on_disk]
    return BranchBaskets(first_entries, seeks, stored_sizes)


def _named_tbranches(tree: Any) -> Iterator[tuple[str, Any]]:
    """Each `TBranch` that has none inside it, under its own name less array sizes.

    Only where that name is ambiguous do its parents go in front.
    """
    innermost = []
    for path, tbranch in tree.iteritems(recursive=True):
        if not tbranch.branches:
            innermost.append((path, tbranch))
    short_names = [_ARRAY_SIZES.sub("", tbranch.name) for _, tbranch in innermost]
    uses = collections.Counter(short_names)
    times_seen = collections.Counter[str]()
    for (path, tbranch), short_name in zip(innermost, short_names, strict=True):
        name = short_name
        if uses[short_name] > 1:
            name = _with_parents(short_name, path)
        times_seen[name] += 1
        if times_seen[name] > 1:
            # ROOT allows two branches of one name, and itself reads the first.
            name = f"{name};{times_seen[name]}"
        yield name, tbranch


def _with_parents(name: str, path: str) -> str:
    parents = path.split("/")[:-1]
    for parent in reversed(parents):
        prefix = parent.rstrip(".") + "."
        if not name.startswith(prefix):
            name = prefix + name
    return name


def _leaf_name(tbranch_name: str, fields: Fields) -> str:
    if not fields:
        return tbranch_name
    return ".".join([tbranch_name.rstrip("."), *fields])


def _nbytes(tbranch: Any) -> int:
    """With the baskets that a tree keeps inside itself, which its own total leaves out."""
    embedded = sum(len(basket.data) for basket in tbranch.embedded_baskets)
    return int(tbranch.member("fTotBytes")) + embedded


def _contents(tbranch: Any, tree_entries: int) -> list[tuple[Fields, Branch]]:
    if tbranch.name.rpartition(".")[2] == "fBits":
        return _unusable("holds ROOT's own bookkeeping")
    if tbranch.num_entries != tree_entries:
        return _unusable(f"has {tbranch.num_entries} entries in a tree of {tree_entries}")
    try:
        kind = tbranch.interpretation.awkward_form(tbranch.file).type
    except _UNREADABLE_CLASS:
        return _unusable("is of a class that uproot cannot read")
    return list(leaves(kind))


def _unusable(problem: str) -> list[tuple[Fields, Branch]]:
    return [((), Branch(problem=problem))]
