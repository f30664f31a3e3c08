"""A unit of work: a picklable function from files to files, whose result is a checkpoint."""

import abc
import contextlib
import errno
import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
import xxhash

from hep_datasets.basics.documents import checksum
from hep_datasets.basics.errors import InterruptedBuildError

Result = TypeVar("Result")

_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SEAL_LENGTH = len('["0123456789abcdef",')


class DamagedScratchError(InterruptedBuildError):
    """A scratch file or a checkpoint is not what was written. The build can make it again."""


def damaged(path: Path) -> DamagedScratchError:
    return DamagedScratchError(f"{path}: this scratch file is damaged")


@dataclass(frozen=True)
class _Checkpoint:
    result: Any
    checksums: dict[str, str]
    """Of the task's scratch file, if it has one."""


class Task(abc.ABC, Generic[Result]):
    """Running one twice, even at once, does no harm: it renames the same bytes into place."""

    result_type: ClassVar[type]

    @property
    @abc.abstractmethod
    def name(self) -> str:
        """The same in two runs of a build if, and only if, the work is the same."""

    @property
    def progress(self) -> int:
        """Its share of the progress bar, in events or in files."""
        return 1

    @property
    def scratch_file(self) -> str | None:
        """The file that it leaves for later tasks, which check what they read of it."""
        return None

    @abc.abstractmethod
    def run(self, work: Path) -> Result: ...

    def execute(self, work: Path) -> None:
        """Runs the task, and then writes its checkpoint."""
        if self.is_done(work):
            return
        with disk_errors():
            result = self.run(work)
            checksums = {}
            if self.scratch_file:
                checksums[self.scratch_file] = checksum(work / self.scratch_file)
            _write_checkpoint(self._checkpoint_path(work), _Checkpoint(result, checksums))

    def is_done(self, work: Path) -> bool:
        """A damaged checkpoint counts as none."""
        return _whole_content(self._checkpoint_path(work)) is not None

    def result(self, work: Path) -> Result:
        checkpoint = _read_checkpoint(self._checkpoint_path(work))
        result: Result = msgspec.convert(checkpoint.result, self.result_type, str_keys=True)
        return result

    def check_scratch_file(self, work: Path) -> None:
        """For a reader that takes the whole file."""
        _check_files(self._checkpoint_path(work))

    def _checkpoint_path(self, work: Path) -> Path:
        return work / f"{self.name}.json"


def _write_checkpoint(path: Path, checkpoint: _Checkpoint) -> None:
    """As the JSON list of a checksum and the content. Python's own JSON keeps huge integers."""
    content = json.dumps(msgspec.to_builtins(checkpoint)).encode()
    with placed(path.parent, path.name) as scratch:
        scratch.write_bytes(_sealed(content, path))


def _sealed(content: bytes, path: Path) -> bytes:
    seal = xxhash.xxh3_64_hexdigest(path.name.encode() + content)
    return b'["' + seal.encode() + b'",' + content + b"]"


def _whole_content(path: Path) -> bytes | None:
    """What was written to a checkpoint, or None if it is absent or damaged."""
    try:
        stored = path.read_bytes()
    except FileNotFoundError:
        return None
    content = stored[_SEAL_LENGTH:-1]
    if stored != _sealed(content, path):
        return None
    return content


def _read_checkpoint(path: Path) -> _Checkpoint:
    content = _whole_content(path)
    if content is None:
        raise damaged(path)
    return _Checkpoint(**json.loads(content))


def _check_files(checkpoint_path: Path) -> None:
    for name, expected in _read_checkpoint(checkpoint_path).checksums.items():
        path = checkpoint_path.with_name(name)
        if not path.exists() or checksum(path) != expected:
            raise damaged(path)


def forget_damaged_tasks(work: Path) -> None:
    """Removes the checkpoint of every task whose scratch file is not whole, so it runs again."""
    for path in work.glob("*.json"):
        try:
            _check_files(path)
        except DamagedScratchError:
            path.unlink(missing_ok=True)


def digest(*parts: Any) -> str:
    """A short name for some values, by their `repr`."""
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
    """The readers name their own errors, so an `OSError` that gets here is about the output."""
    try:
        yield
    except OSError as error:
        problem = "cannot write"
        if error.filename:
            problem += f" {error.filename}"
        advice = "check the data directory"
        if error.errno in _DISK_IS_FULL:
            advice = "free some space and run the same command to resume"
        raise InterruptedBuildError(f"{problem}: {error.strerror or error}; {advice}") from error
