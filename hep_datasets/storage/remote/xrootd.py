# mypy: disable-error-code="import-not-found, import-untyped, no-untyped-call"
"""XRootD, with vector reads."""

import contextlib
import errno
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from fsspec_xrootd import XRootDFileSystem
from XRootD.client.env import EnvPutInt

from hep_datasets.storage.remote.store import (
    Entry,
    Handle,
    Range,
    Store,
    entries_of,
    entry_of,
    refusal,
)
from hep_datasets.storage.remote.url import Url

# The protocol's error numbers, which fsspec-xrootd passes on only inside its messages.
_REFUSALS = {
    "3000": errno.EINVAL,
    "3002": errno.ENAMETOOLONG,
    "3010": errno.EACCES,
    "3011": errno.ENOENT,
    "3016": errno.EISDIR,
    "3030": errno.EACCES,
}
_SERVER_ERROR = re.compile(r"\[(?P<number>3\d{3})\](?P<message>.*)")
_A_YEAR = 365 * 24 * 3600
_LONGEST_TIMEOUT = 65535
_STAMP_KEY = "mtime"


class XRootDStore(Store):
    def __init__(self, server: Url, timeout: float) -> None:
        super().__init__(server, timeout)
        seconds = min(math.ceil(timeout), _LONGEST_TIMEOUT)
        _limit_waiting(seconds)
        login_and_host = replace(server, path="", query="").whole.removeprefix("root://")
        self._file_system = XRootDFileSystem(
            login_and_host,
            timeout=seconds,
            filehandle_cache_ttl=_A_YEAR,  # it would close a file in the middle of a slow read
            use_listings_cache=False,
            skip_instance_cache=True,
        )

    def status(self, url: Url) -> Entry:
        with _refusals():
            return entry_of(self._file_system.info(_path(url)), _STAMP_KEY)

    def listing(self, url: Url) -> dict[str, Entry]:
        if not url.path.strip("/"):
            url = replace(url, path="//")
        path = _path(url)
        with _refusals():
            # Each name comes back as this path, query included, then a slash and the name.
            return entries_of(self._file_system.ls(path, detail=True), path, _STAMP_KEY)

    def open(self, url: Url, size: int) -> Handle:
        return _XRootDHandle(self._file_system, _path(url))


def _limit_waiting(seconds: int) -> None:
    """Left alone, the client tries for ten minutes and then shuns the server for thirty.

    The `XRD_*` environment variables win over these.
    """
    EnvPutInt("ConnectionWindow", seconds)
    EnvPutInt("RequestTimeout", seconds)
    EnvPutInt("TimeoutResolution", 1)
    EnvPutInt("ConnectionRetry", 1)
    EnvPutInt("StreamErrorWindow", 0)


def _path(url: Url) -> str:
    """Without the slash that ends the host."""
    return replace(url, path=url.path[1:]).path_and_query


@contextlib.contextmanager
def _refusals() -> Iterator[None]:
    """Tells refusals and timeouts from other faults, by the text of fsspec-xrootd's errors."""
    try:
        yield
    except OSError as error:
        answer = _SERVER_ERROR.search(str(error))
        if answer and answer["number"] in _REFUSALS:
            raise refusal(_REFUSALS[answer["number"]], answer["message"].strip()) from None
        if "Auth failed" in str(error):
            raise refusal(errno.EACCES, "XRootD could not authenticate") from None
        if "Operation expired" in str(error):
            raise TimeoutError from None
        raise


class _XRootDHandle(Handle):
    vectored = True

    def __init__(self, file_system: Any, path: str) -> None:
        self._file_system = file_system
        self._path = path

    def fetch(self, ranges: Sequence[Range]) -> list[bytes]:
        paths = [self._path] * len(ranges)
        starts = [start for start, _ in ranges]
        stops = [stop for _, stop in ranges]
        try:
            with _refusals():
                return list(self._file_system.cat_ranges(paths, starts, stops))
        except Exception:
            self.close()  # the next attempt opens the file anew, perhaps on another server
            raise

    def close(self) -> None:
        # The RuntimeError comes if a finaliser calls from fsspec's own thread.
        with contextlib.suppress(OSError, RuntimeError):
            self._file_system.invalidate_cache(self._path)


STORE = XRootDStore
