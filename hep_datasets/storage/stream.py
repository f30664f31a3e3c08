"""An input's bytes, as a seekable file that can also fetch many ranges at once."""

import io
import os
from collections.abc import Sequence
from typing import Any

from hep_datasets.storage.location import Location

Range = tuple[int, int]


class Stream(io.RawIOBase):
    """Reads a local file. It keeps its own position, so it is safe across a fork."""

    def __init__(self, location: Location) -> None:
        self.location, self._position = location, 0
        self._descriptor: int | None = None

    def ranges(self, wanted: Sequence[Range]) -> list[bytes]:
        """The bytes of each range, short only where the file ends."""
        if self._descriptor is None:
            self._descriptor = os.open(self.location.path, os.O_RDONLY)
        return [
            os.pread(self._descriptor, stop - start, start) for start, stop in self._clipped(wanted)
        ]

    def _clipped(self, wanted: Sequence[Range]) -> list[Range]:
        """A damaged file can ask for any range, and must not get a buffer larger than itself."""
        size = self.location.size
        if any(not 0 <= start <= stop for start, stop in wanted):
            raise ValueError("the file points outside itself")
        return [(min(start, size), min(stop, size)) for start, stop in wanted]

    def read(self, size: int | None = -1) -> bytes:
        stop = (
            max(self._position, self.location.size)
            if size is None or size < 0
            else self._position + size
        )
        (data,) = self.ranges([(self._position, stop)])
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.location.size)[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
        super().close()

    def __repr__(self) -> str:
        return self.location.path


def open_stream(location: Location) -> Stream:
    if location.is_remote:
        from hep_datasets.storage.remote_stream import RemoteStream  # which imports this module

        return RemoteStream(location)
    return Stream(location)
