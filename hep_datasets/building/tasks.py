"""A unit of work: a picklable function from files to files, whose finished result is a checkpoint."""

import abc
import contextlib
import errno
import json
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
import xxhash

from hep_datasets.basics.errors import InterruptedBuildError

Result = TypeVar("Result")


class Task(abc.ABC, Generic[Result]):
    """Running a task twice, even at once, does no harm: it writes the same bytes and renames them into place."""

    result_type: ClassVar[type]

    @property
    @abc.abstractmethod
    def name(self) -> str:
        """The same in two runs of a build if, and only if, the work is the same."""

    @property
    def events(self) -> int:
        """Its share of the progress bar."""
        return 1

    @abc.abstractmethod
    def run(self, work: Path) -> Result: ...

    def execute(self, work: Path) -> None:
        if not self.is_done(work):
            with disk_errors():
                text = json.dumps(msgspec.to_builtins(self.run(work)))
                with placed(work, f"{self.name}.json") as path:
                    path.write_text(text)

    def is_done(self, work: Path) -> bool:
        return (work / f"{self.name}.json").exists()

    def result(self, work: Path) -> Result:
        found: Result = msgspec.convert(
            json.loads((work / f"{self.name}.json").read_bytes()), self.result_type
        )
        return found


def digest(*parts: Any) -> str:
    return xxhash.xxh3_128_hexdigest(repr(parts).encode(errors="backslashreplace"))[:20]


@contextlib.contextmanager
def placed(work: Path, name: str) -> Iterator[Path]:
    """A path to write to. The file gets its `name` only once it is whole."""
    scratch = work / f"{uuid.uuid4().hex}.part"
    try:
        yield scratch
        scratch.replace(work / name)
    finally:
        scratch.unlink(missing_ok=True)


@contextlib.contextmanager
def disk_errors() -> Iterator[None]:
    """Inputs are read under `readers.opened`, so an `OSError` that gets here is about the output."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = (
            "free some space and run the same command to resume"
            if full
            else "check the data directory"
        )
        place = f" {error.filename}" if error.filename else ""
        raise InterruptedBuildError(
            f"cannot write{place}: {error.strerror or error}; {advice}"
        ) from error
