"""Where an input is, and which version of it was seen."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, repr=False)
class Location:
    path: str
    size: int
    stamp: str
    """The modification time."""

    def __repr__(self) -> str:
        return self.path

    @property
    def identity(self) -> str:
        """The same for two names of one file."""
        return os.path.realpath(self.path)

    @property
    def name(self) -> str:
        return Path(self.path).name


def locate(path: str) -> Location:
    absolute = Path(path).absolute()
    if ".." in absolute.parts:
        absolute = absolute.parent.resolve() / absolute.name
    status = absolute.stat()
    return Location(str(absolute), status.st_size, str(status.st_mtime_ns))
