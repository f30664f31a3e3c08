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
_A_YEAR = 365 * 24 * 3600


class XRootDStore(Store):
    def __init__(self, server: Url, timeout: float) -> None:
        super().__init__(server, timeout)
        seconds = min(math.ceil(timeout), 65535)
        # Left alone, the client tries for ten minutes and then shuns the server for thirty. XRD_* variables win.
        limits = {"ConnectionWindow": seconds, "RequestTimeout": seconds, "TimeoutResolution": 1}
        for key, value in (limits | {"ConnectionRetry": 1, "StreamErrorWindow": 0}).items():
            EnvPutInt(key, value)
        self._files = XRootDFileSystem(
            replace(server, path="", query="").whole.removeprefix("root://"),
            timeout=seconds,
            filehandle_cache_ttl=_A_YEAR,  # it would close a file in the middle of a slow read
            use_listings_cache=False,
            skip_instance_cache=True,
        )

    def status(self, url: Url) -> Entry:
        with _refusals():
            return entry_of(self._files.info(_path(url)), "mtime")

    def listing(self, url: Url) -> dict[str, Entry]:
        path = _path(url if url.path.strip("/") else replace(url, path="//"))
        with _refusals():
            # Each name comes back as this path, query included, then a slash and the name.
            return entries_of(self._files.ls(path, detail=True), path, "mtime")

    def open(self, url: Url, size: int) -> Handle:
        return _XRootDHandle(self._files, _path(url))


def _path(url: Url) -> str:
    return url.path[1:] + (url.query and f"?{url.query}")


@contextlib.contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        found = re.search(r"\[(3\d{3})\](.*)", str(error))
        if found and found[1] in _REFUSALS:
            raise refusal(_REFUSALS[found[1]], found[2].strip()) from None
        if "Auth failed" in str(error):
            raise refusal(errno.EACCES, "XRootD could not authenticate") from None
        if "Operation expired" in str(error):
            raise TimeoutError from None
        raise


class _XRootDHandle(Handle):
    vectored = True

    def __init__(self, files: Any, path: str) -> None:
        self._files, self._path = files, path

    def fetch(self, ranges: Sequence[Range]) -> list[bytes]:
        starts, stops = map(list, zip(*ranges, strict=True))
        try:
            with _refusals():
                return list(self._files.cat_ranges([self._path] * len(ranges), starts, stops))
        except Exception:
            self.close()  # the next attempt opens the file anew, perhaps on another server
            raise

    def close(self) -> None:
        with contextlib.suppress(
            OSError, RuntimeError
        ):  # the second if a finaliser calls from fsspec's own thread
            self._files.invalidate_cache(self._path)


STORE = XRootDStore
