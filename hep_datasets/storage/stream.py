"""Opening an input's bytes, wherever it lies."""

from hep_datasets.storage.local_stream import LocalStream
from hep_datasets.storage.location import Location
from hep_datasets.storage.remote.store import Range
from hep_datasets.storage.remote_stream import RemoteStream
from hep_datasets.storage.seekable import Stream

__all__ = ["Range", "Stream", "open_stream"]


def open_stream(location: Location) -> Stream:
    if location.is_remote:
        return RemoteStream(location)
    return LocalStream(location)
