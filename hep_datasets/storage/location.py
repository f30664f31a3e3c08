"""Where an input is, and which version of it was seen."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from hep_datasets.basics.errors import InterruptedBuildError, located
from hep_datasets.storage.remote import schemes
from hep_datasets.storage.remote.store import Entry
from hep_datasets.storage.remote.url import Url, is_url, redacted

__all__ = ["Location", "locate", "redacted"]


@dataclass(frozen=True, repr=False)
class Location:
    path: str
    """A local path, or a URL without its credentials."""
    size: int
    """-1 for a file that is not there."""
    stamp: str
    """The modification time, or the ETag."""
    url: Url | None = None
    """With the credentials, for the workers. It prints without them."""

    @classmethod
    def of(cls, url: Url, entry: Entry) -> "Location":
        return cls(str(url), entry.size, entry.stamp, url)

    def __repr__(self) -> str:
        return self.path

    @property
    def is_remote(self) -> bool:
        return self.url is not None

    @property
    def identity(self) -> str:
        """The same for two names of one file."""
        if not self.url:
            return os.path.realpath(self.path)
        # Slashes are part of the name in S3 and may be on the web.
        path = (
            re.sub("/+", "/", self.url.path)
            if self.url.scheme in ("root", "hdfs", "webhdfs")
            else self.url.path
        )
        return str(replace(self.url, host=self.url.host.lower(), path=path))

    @property
    def name(self) -> str:
        return self.url.name if self.url else Path(self.path).name

    def refreshed(self) -> "Location":
        """The file as it is now. A server that cannot say raises `InterruptedBuildError`."""
        try:
            now = locate(self.url.whole if self.url else self.path)
        except OSError as error:
            if self.url and self.size >= 0 and not isinstance(error, FileNotFoundError):
                advice = (
                    "renew the credentials if they have expired, and run the same command to resume"
                )
                raise InterruptedBuildError(f"{self}: {error.strerror}; {advice}") from None
            return replace(self, size=-1, stamp="")
        # A redirector may answer from another replica each time, and each has its own modification time.
        return self if self.url and self.url.scheme == "root" and now.size == self.size else now


def locate(path: str) -> Location:
    """Raises `OSError` for a file that is missing or forbidden, whether it is a local path or a URL."""
    if is_url(path):
        url = schemes.parsed(path)
        with located(url):
            return Location.of(url, schemes.status(url))
    absolute = Path(path).absolute()
    if ".." in absolute.parts:
        absolute = absolute.parent.resolve() / absolute.name
    status = absolute.stat()
    return Location(str(absolute), status.st_size, str(status.st_mtime_ns))
