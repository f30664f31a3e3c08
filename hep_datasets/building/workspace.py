"""The folder in which a build is made. Its lock lets one process at a time in."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from hep_datasets.basics.errors import Error, InterruptedBuildError
from hep_datasets.basics.messages import warn
from hep_datasets.building.tasks import disk_errors

WORK = "incomplete"
LOCK = "hep-datasets.lock"
STAGED = "dataset"


@contextlib.contextmanager
def locked(work: Path, *, wait: bool = True) -> Iterator[bool]:
    """Whether the lock is held. The system releases it when its holder dies."""
    while True:
        try:
            work.mkdir(parents=True, exist_ok=True)
            file = (work / LOCK).open("a")
        except FileNotFoundError:
            continue  # the last holder is removing the folder
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if not wait:
                    break
                warn(f"another process is building {work.parent}; waiting for it")
                fcntl.flock(file, fcntl.LOCK_EX)
            if os.fstat(file.fileno()).st_nlink and (work / LOCK).exists():
                yield True
                return
    yield False


def remove(work: Path) -> None:
    """The caller holds the lock, which goes last. So does the build's folder, if nothing else is in it."""
    # Checkpoints first, so that a kill halfway cannot leave one whose files are gone.
    for path in sorted(
        work.iterdir(), key=lambda path: (path.name == LOCK, path.suffix != ".json")
    ):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        work.rmdir()
        work.parent.rmdir()
        work.parent.parent.rmdir()


@contextlib.contextmanager
def workspace(folder: Path) -> Iterator[Path]:
    """The work folder of the build in `folder`. It stays behind only if running again could resume it."""
    work = folder / WORK
    with disk_errors(), locked(work):
        for leftover in work.glob("*.part"):
            leftover.unlink(missing_ok=True)
        (work / STAGED).mkdir(exist_ok=True)
        try:
            yield work
        except InterruptedBuildError:
            raise
        except Error:
            remove(work)
            raise
        remove(work)
