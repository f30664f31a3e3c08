"""What every kind of remote storage offers. Each method is one attempt; `remote_retries` repeats them."""

import abc
import errno
import os
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from hep_datasets.storage.remote.url import Url

Range = tuple[int, int]


class Entry(NamedTuple):
    size: int = -1
    """-1 where a listing does not say."""
    stamp: str = ""
    is_folder: bool = False


class Handle(abc.ABC):
    """One file, open for reading."""

    vectored: ClassVar[bool] = False
    """Whether a request holds many ranges. Otherwise it holds one, and several threads call `fetch` at once."""

    @abc.abstractmethod
    def fetch(self, ranges: Sequence[Range]) -> list[bytes]: ...

    def close(self) -> None:  # noqa: B027
        """Lets go of whatever it holds."""


class Store(abc.ABC):
    """One server, as one user. Its methods raise `refusal`s; any other exception counts as a passing fault."""

    def __init__(self, server: Url, timeout: float) -> None:
        self.server, self.timeout = server, timeout

    @abc.abstractmethod
    def status(self, url: Url) -> Entry: ...

    @abc.abstractmethod
    def listing(self, url: Url) -> dict[str, Entry]:
        """What a folder holds, by name."""

    @abc.abstractmethod
    def open(self, url: Url, size: int) -> Handle: ...


class RefusalError(Exception):
    """The server's last word on a file. Its arguments are an `errno` and the server's own words."""


def refusal(code: int, detail: str = "") -> RefusalError:
    reason = "the server refused the request" if code == errno.EINVAL else os.strerror(code)
    return RefusalError(code, f"{reason} ({detail})" if detail else reason)


def check_http_status(status: int) -> None:
    if status >= 500 or status in (408, 425, 429):
        raise ConnectionError(f"HTTP status {status}")
    if status >= 300:
        codes = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}
        raise refusal(codes.get(status, errno.EINVAL), f"HTTP status {status}")


def entry_of(info: dict[str, Any], stamp: str) -> Entry:
    """From fsspec's description of a file, in which `stamp` is the key that tells its versions apart."""
    return Entry(
        int(info["size"]), str(info.get(stamp, "")).strip('"'), info["type"] == "directory"
    )


def entries_of(infos: list[dict[str, Any]], folder: str, stamp: str) -> dict[str, Entry]:
    """Without the folder itself, which is what fsspec lists for a file or for an S3 folder's marker."""
    named = ((info["name"].strip("/"), info) for info in infos)
    return {
        name.rpartition("/")[2]: entry_of(info, stamp)
        for name, info in named
        if name != folder.strip("/")
    }
