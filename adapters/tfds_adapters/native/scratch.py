"""Temporary folders that also go when a batch system or a closed terminal ends the process."""

import contextlib
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
_owner_by_folder: dict[Path, int] = {}
"""With the process that made each, because a forked worker inherits this and the handler."""


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None, prefix: str | None = None) -> Iterator[Path]:
    """A new folder in `parent`, or by default among the system's temporary files."""
    with _handling_ending_signals(), tempfile.TemporaryDirectory(None, prefix, parent) as name:
        folder = Path(name)
        _owner_by_folder[folder] = os.getpid()
        try:
            yield folder
        finally:
            del _owner_by_folder[folder]


@contextlib.contextmanager
def _handling_ending_signals() -> Iterator[None]:
    """A handler of the program's own stays. Python lets only the main thread set one."""
    unhandled = []
    if threading.current_thread() is threading.main_thread():
        unhandled = [one for one in _ENDING_SIGNALS if signal.getsignal(one) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, _remove_folders_and_end)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def _remove_folders_and_end(number: int, frame: object) -> None:
    for folder, owner in list(_owner_by_folder.items()):
        if owner == os.getpid():
            with contextlib.suppress(OSError):
                # Renamed first, so that no worker can add to it.
                shutil.rmtree(folder.rename(f"{folder}.removed"))
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
