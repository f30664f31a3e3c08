"""A `Stream` of a local file."""

import os
from collections.abc import Sequence

from hep_datasets.storage.location import Location
from hep_datasets.storage.remote.store import Range
from hep_datasets.storage.seekable import Stream


class LocalStream(Stream):
    """Opens the file at the first read."""

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self._descriptor: int | None = None

    def ranges(self, byte_ranges: Sequence[Range]) -> list[bytes]:
        if self._descriptor is None:
            self._descriptor = os.open(self.location.path, os.O_RDONLY)
        clipped = self._clipped(byte_ranges)
        return [os.pread(self._descriptor, stop - start, start) for start, stop in clipped]

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
        super().close()
