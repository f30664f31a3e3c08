"""An input's bytes, as a seekable file that can also fetch many ranges at once."""

import abc
import io
import os
from collections.abc import Sequence
from typing import Any

from hep_datasets.storage.location import Location
from hep_datasets.storage.remote.store import Range


class Stream(io.RawIOBase):
    """A subclass supplies `ranges`. A stream keeps its own position, so a fork is safe."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self._position = 0

    @abc.abstractmethod
    def ranges(self, byte_ranges: Sequence[Range]) -> list[bytes]:
        """The bytes of each range, short only where the file ends."""

    def _clipped(self, byte_ranges: Sequence[Range]) -> list[Range]:
        """A damaged file can ask for any range, and must not get a buffer larger than itself."""
        if any(not 0 <= start <= stop for start, stop in byte_ranges):
            raise ValueError("the file points outside itself")
        size = self.location.size
        return [(min(start, size), min(stop, size)) for start, stop in byte_ranges]

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            size = max(0, self.location.size - self._position)
        (data,) = self.ranges([(self._position, self._position + size)])
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.location.size}
        self._position = origins[whence] + offset
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def __repr__(self) -> str:
        return self.location.path
