"""Making sure that what was written has reached the disk."""

import errno
import os
from pathlib import Path

# What a file system answers if it cannot flush this kind of thing, as some cannot a folder.
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS)


def flush_to_disk(folder: Path) -> None:
    """Flushes each file in `folder` and below it, and then the folder itself.

    Call it before the rename that makes the folder visible. Otherwise a power cut can leave the
    new name on files that are empty or partly written.
    """
    for path in folder.iterdir():
        if path.is_dir():
            flush_to_disk(path)
        else:
            flush_file(path)
    flush_file(folder)


def flush_file(path: Path) -> None:
    """Of a folder, this flushes only the names in it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        os.close(descriptor)
