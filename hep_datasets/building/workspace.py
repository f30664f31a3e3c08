"""The folder in which a build is made. Its lock lets one process at a time in."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from hep_datasets.basics.errors import Error, InterruptedBuildError, ShortageError
from hep_datasets.basics.messages import warn
from hep_datasets.building.tasks import disk_errors

WORK = "incomplete"
LOCK = "hep-datasets.lock"
STAGED = "dataset"
_MOST_ATTEMPTS = 100


@contextlib.contextmanager
def workspace(folder: Path) -> Iterator[Path]:
    """The work folder of the build in `folder`. It stays only if running again could resume."""
    work = folder / WORK
    with disk_errors(), locked(work):
        for leftover in work.glob("*.part"):
            leftover.unlink(missing_ok=True)
        (work / STAGED).mkdir(exist_ok=True)
        try:
            yield work
        except (InterruptedBuildError, ShortageError):
            raise
        except Error:
            remove(work)
            raise
        remove(work)


@contextlib.contextmanager
def locked(work: Path, *, wait: bool = True) -> Iterator[bool]:
    """Whether the lock is held. The system releases it when its holder dies."""
    while True:
        file = _open_lock(work)
        with file:
            if not _acquire(file, work, wait):
                break
            was_removed_meanwhile = os.fstat(file.fileno()).st_nlink == 0
            if not was_removed_meanwhile and (work / LOCK).exists():
                yield True
                return
    yield False


def _open_lock(work: Path) -> TextIO:
    """The last holder may be removing the folder just now, so this takes a few attempts."""
    attempts = 0
    while True:
        try:
            work.mkdir(parents=True, exist_ok=True)
            return (work / LOCK).open("a")
        except FileNotFoundError:
            attempts += 1
            if attempts == _MOST_ATTEMPTS:
                raise


def _acquire(lock: TextIO, work: Path, wait: bool) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        if not wait:
            return False
        warn(f"another process is building {work.parent}; waiting for it")
        fcntl.flock(lock, fcntl.LOCK_EX)
    return True


def remove(work: Path) -> None:
    """The caller holds the lock, which goes last. So does the build's folder, if it is empty."""
    # Checkpoints first, so that a kill halfway cannot leave one whose files are gone.
    for checkpoint in work.glob("*.json"):
        checkpoint.unlink(missing_ok=True)
    for path in list(work.iterdir()):
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != LOCK:
            path.unlink(missing_ok=True)
    (work / LOCK).unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        work.rmdir()
        work.parent.rmdir()
        work.parent.parent.rmdir()
