"""A `Stream` of a remote file."""

import bisect
import functools
import sys
from collections.abc import Sequence

from hep_datasets.basics.errors import InterruptedBuildError
from hep_datasets.storage.location import Location
from hep_datasets.storage.remote import schemes
from hep_datasets.storage.remote.ranges import PIECE, joined, requests
from hep_datasets.storage.remote.retries import at_once, retried
from hep_datasets.storage.remote.store import Handle, Range
from hep_datasets.storage.stream import Stream

_LEAST = 4096
_HOP = 128 << 10
"""Reads this close behind each other are a walk through the file."""


class RemoteStream(Stream):
    """A network fault is raised again by every later call and by `close`.

    A parser that wraps or swallows the exception thus cannot make the fault pass for a damaged file.
    """

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        assert location.url
        self._url = location.url
        self._handle: Handle | None = None
        self._fault: InterruptedBuildError | None = None
        self._ahead = 0, b""
        self._walk, self._steps = (0, 0), 0

    def ranges(self, wanted: Sequence[Range]) -> list[bytes]:
        if self._fault:
            raise self._fault
        wanted = self._clipped(wanted)
        try:
            if len(wanted) == 1 and 0 < wanted[0][1] - wanted[0][0] < PIECE:
                return [self._reading_ahead(*wanted[0])]
            return self._fetched(wanted)
        except InterruptedBuildError as error:
            self._fault = error
            raise

    def _reading_ahead(self, start: int, stop: int) -> bytes:
        """A walk of small reads, as through text or block headers, gets as much again as it has covered."""
        began, reached = self._walk
        self._steps = self._steps + 1 if reached - _LEAST <= start <= reached + _HOP else 0
        self._walk = (began if self._steps else start), stop
        origin, held = self._ahead
        if not origin <= start <= stop <= origin + len(held):
            kept = held[start - origin :] if origin <= start else b""
            more = min(stop - began, 4 * PIECE) if self._steps > 8 else 0
            end = min(max(stop + more, start + _LEAST), self.location.size)
            origin, held = self._ahead = start, kept + self._fetched([(start + len(kept), end)])[0]
        return held[start - origin : stop - origin]

    def _fetched(self, wanted: Sequence[Range]) -> list[bytes]:
        handle = self._handle = self._handle or schemes.store_of(self._url).open(
            self._url, self.location.size
        )

        def request(ranges: list[Range]) -> list[bytes]:
            return retried(self._url, functools.partial(_whole, handle, ranges))

        planned = list(requests(joined(wanted, vectored=handle.vectored), vectored=handle.vectored))
        answers = map(request, planned) if handle.vectored else at_once(request, planned)
        pieces = [memoryview(data) for answer in answers for data in answer]
        starts = [start for ranges in planned for start, _ in ranges]

        def cut(start: int, stop: int) -> bytes:
            covering = range(
                max(bisect.bisect_right(starts, start) - 1, 0), bisect.bisect_left(starts, stop)
            )
            return b"".join(
                pieces[i][max(start - starts[i], 0) : stop - starts[i]] for i in covering
            )

        return [cut(start, stop) for start, stop in wanted]

    def close(self) -> None:
        if self.closed:
            return
        super().close()
        self._ahead = 0, b""
        if self._handle:
            self._handle.close()
        if self._fault and sys.exception() is not self._fault:
            raise InterruptedBuildError(
                f"{self}: {str(self._fault).removeprefix(f'{self}: ')}"
            ) from None

    def __del__(self) -> None:
        """Closes nothing. That would wait for the server, and a finaliser may run on the thread that talks to it."""


def _whole(handle: Handle, ranges: list[Range]) -> list[bytes]:
    found = handle.fetch(ranges)
    for (start, stop), data in zip(ranges, found, strict=True):
        if len(data) != stop - start:
            raise ConnectionError(
                f"the server sent {len(data):,} bytes where {stop - start:,} were asked for"
            )
    return found
