"""Turning the ranges that a reader wants into few requests of a bounded size."""

import itertools
from collections.abc import Iterator, Sequence

from hep_datasets.storage.remote.store import Range

PIECE = 4 << 20
"""The most in one range. Some clients limit the time of a whole request, so none may be large."""
_MOST_BYTES_IN_VECTOR = 8 << 20
_MOST_RANGES_IN_VECTOR = 500
_FREE_GAP = 512
"""A request's headers cost about as much."""
_WIDEST_GAP = 256 << 10
_SHARE_OF_GAPS = 0.1


def joined(byte_ranges: Sequence[Range], *, vectored: bool) -> list[Range]:
    """Sorted ranges, apart from each other, that cover `byte_ranges`.

    The narrowest gaps are read too, until they add a tenth to the bytes. A vector read has no need
    of that.
    """
    if vectored:
        return _merged(byte_ranges, widest_gap=0)
    spans = _merged(byte_ranges, widest_gap=_FREE_GAP)
    return _merged([*spans, *_gaps_worth_reading(spans)], widest_gap=0)


def requests(spans: Sequence[Range], *, vectored: bool) -> Iterator[list[Range]]:
    """The ranges of each request, in order."""
    most_ranges = 1
    if vectored:
        most_ranges = _MOST_RANGES_IN_VECTOR
    request: list[Range] = []
    nbytes = 0
    for piece in _pieces(spans):
        if len(request) == most_ranges or nbytes + _length(piece) > _MOST_BYTES_IN_VECTOR:
            yield request
            request = []
            nbytes = 0
        request.append(piece)
        nbytes += _length(piece)
    if request:
        yield request


def _length(byte_range: Range) -> int:
    start, stop = byte_range
    return stop - start


def _merged(byte_ranges: Sequence[Range], widest_gap: int) -> list[Range]:
    """Sorted and without empty ranges. Those that overlap, or are this close, become one."""
    spans: list[Range] = []
    for start, stop in sorted(byte_ranges):
        if start >= stop:
            continue
        if spans:
            last_start, last_stop = spans[-1]
            if start <= last_stop + widest_gap:
                spans[-1] = (last_start, max(stop, last_stop))
                continue
        spans.append((start, stop))
    return spans


def _gaps_worth_reading(spans: list[Range]) -> list[Range]:
    gaps = [(stop, next_start) for (_, stop), (next_start, _) in itertools.pairwise(spans)]
    allowance = _SHARE_OF_GAPS * sum(_length(span) for span in spans)
    worth_reading = []
    for gap in sorted(gaps, key=_length):
        allowance -= _length(gap)
        if allowance < 0 or _length(gap) > _WIDEST_GAP:
            break
        worth_reading.append(gap)
    return worth_reading


def _pieces(spans: Sequence[Range]) -> Iterator[Range]:
    for start, stop in spans:
        for piece_start in range(start, stop, PIECE):
            yield piece_start, min(piece_start + PIECE, stop)
