"""Reading many files in step with each other, so that a window of their events is well mixed."""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hep_datasets.building.pieces import Piece
from hep_datasets.building.scan import scan_piece
from hep_datasets.building.scratch_layout import ScratchRecords
from hep_datasets.expressions.flag_watch import FlagWatch
from hep_datasets.planning.plan import Plan
from hep_datasets.transform.summary import Summary

RecordsBySplit = dict[str, ScratchRecords]
Window = dict[str, list[ScratchRecords]]
"""By split, the records to shuffle together."""

_READS_AT_ONCE = 16


@dataclass(order=True)
class _Read:
    """A range of entries that is read in one go, and then scanned chunk by chunk."""

    progress: float
    """The share of its file that comes before its next chunk. The least goes first."""
    position: int
    """Of its file among the others."""
    start: int
    stop: int
    whole_file: Piece = field(compare=False)
    _chunks: Iterator[RecordsBySplit] | None = field(default=None, compare=False)
    _summary: Summary = field(default_factory=Summary, compare=False)

    def next_chunk(self, plan: Plan, flags: FlagWatch) -> RecordsBySplit | None:
        """The examples of one more chunk, or None at the end."""
        if self._chunks is None:
            piece = replace(self.whole_file, boundaries=(self.start, self.stop))
            self._summary.flags = flags
            self._chunks = scan_piece(piece, plan, self._summary)
        events_before = self._events_read()
        records = next(self._chunks, None)
        self.progress += (self._events_read() - events_before) / self.whole_file.events
        return records

    def _events_read(self) -> int:
        return self._summary.counts.events_after(self.whole_file.file.sample, step=0)


def windows(
    pieces: Sequence[Piece], plan: Plan, splits: Sequence[str], window_bytes: int, flags: FlagWatch
) -> Iterator[Window]:
    """The examples of some splits, about `window_bytes` at a time. `flags` sees all events."""
    window: Window = {}
    nbytes = 0
    for records_by_split in _chunks_in_step(pieces, plan, flags):
        for split in splits:
            if split in records_by_split:
                window.setdefault(split, []).append(records_by_split[split])
                nbytes += len(records_by_split[split].data)
        if nbytes >= window_bytes:
            yield window
            window = {}
            nbytes = 0
    yield window


def _chunks_in_step(
    pieces: Sequence[Piece], plan: Plan, flags: FlagWatch
) -> Iterator[RecordsBySplit]:
    """The file that is least far along is read next, so that all end at about the same time."""
    waiting = sorted(_reads(pieces, plan.seed), reverse=True)
    begun: list[_Read] = []
    while waiting or begun:
        if waiting and _is_due(waiting[-1], begun):
            heapq.heappush(begun, waiting.pop())
        read = heapq.heappop(begun)
        records_by_split = read.next_chunk(plan, flags)
        if records_by_split is not None:
            heapq.heappush(begun, read)
            yield records_by_split


def _is_due(read: _Read, begun: list[_Read]) -> bool:
    if not begun:
        return True
    return read.progress <= begun[0].progress and len(begun) < _READS_AT_ONCE


def _reads(pieces: Sequence[Piece], seed: int) -> list[_Read]:
    """With more files than can be open at once, each read is put at a random point of its range.

    Otherwise all small files, which are one read each, would come in the order of the recipe.
    """
    random = np.random.default_rng(seed)
    reads = []
    for position, piece in enumerate(pieces):
        for start, stop in itertools.pairwise(piece.boundaries):
            events_before: float = start - piece.boundaries[0]
            if len(pieces) > _READS_AT_ONCE:
                events_before += (stop - start) * random.random()
            reads.append(_Read(events_before / piece.events, position, start, stop, piece))
    return reads
