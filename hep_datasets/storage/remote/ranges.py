"""Turning the ranges that a reader wants into few requests of a bounded size."""

import itertools
from collections.abc import Iterator, Sequence

from hep_datasets.storage.remote.store import Range

PIECE = 4 << 20
"""The most in one range. Some clients limit the time of a whole request, so none may be large."""
_VECTOR_BYTES, _VECTOR_RANGES = 8 << 20, 500
_FREE_GAP, _WIDEST_GAP = 512, 256 << 10
"""A request's headers cost about as much as the first."""
_EXTRA = 0.1


def joined(wanted: Sequence[Range], *, vectored: bool) -> list[Range]:
    """Sorted ranges, apart from each other, that cover `wanted`.

    The narrowest gaps are read too, until they add a tenth to the bytes. A vector read has no need of that.
    """
    spans: list[Range] = []
    for start, stop in sorted(span for span in wanted if span[0] < span[1]):
        if spans and start <= spans[-1][1] + (0 if vectored else _FREE_GAP):
            spans[-1] = spans[-1][0], max(stop, spans[-1][1])
        else:
            spans.append((start, stop))
    if vectored or not spans:
        return spans
    allowance = _EXTRA * sum(stop - start for start, stop in spans)
    gaps = sorted(
        ((a[1], b[0]) for a, b in itertools.pairwise(spans)), key=lambda gap: gap[1] - gap[0]
    )
    edges = [spans[0][0], spans[-1][1]]
    for start, stop in gaps:
        allowance -= stop - start
        if allowance < 0 or stop - start > _WIDEST_GAP:
            edges += start, stop
    edges.sort()
    return list(zip(edges[::2], edges[1::2], strict=True))


def requests(spans: Sequence[Range], *, vectored: bool) -> Iterator[list[Range]]:
    """The ranges of each request, in order."""
    request: list[Range] = []
    nbytes = 0
    for start, stop in spans:
        for first in range(start, stop, PIECE):
            last = min(first + PIECE, stop)
            if request and (
                not vectored
                or len(request) == _VECTOR_RANGES
                or nbytes + last - first > _VECTOR_BYTES
            ):
                yield request
                request, nbytes = [], 0
            request.append((first, last))
            nbytes += last - first
    if request:
        yield request
