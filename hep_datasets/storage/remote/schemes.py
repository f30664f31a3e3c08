"""Remote storage: which schemes there are, and asking a server what it holds."""

import errno
import functools
import importlib
import os
import threading
from dataclasses import replace

from hep_datasets.basics.errors import Error, suggestion
from hep_datasets.storage.remote.retries import retried, setting
from hep_datasets.storage.remote.store import Entry, Store
from hep_datasets.storage.remote.url import Url, is_chain, redacted

_EXTRAS = {
    "root": "xrootd",
    "hdfs": "hdfs",
    "webhdfs": "webhdfs",
    "http": "http",
    "https": "http",
    "s3": "s3",
}
"""By scheme. Each extra has a module of its name here, with a `STORE`."""
_lock = threading.Lock()


def parsed(text: str) -> Url:
    """Refuses whatever fsspec would take beyond the schemes above."""
    if is_chain(text):
        raise Error(
            f"{redacted(text)}: URLs chained with :: are not supported; name the file itself"
        )
    url = Url.parse(text)
    if url.scheme not in _EXTRAS:
        known = ", ".join(f"{scheme}://" for scheme in _EXTRAS)
        raise Error(
            f"{url}: unknown scheme; an input is a path or one of {known}.{suggestion(url.scheme, _EXTRAS)}"
        )
    if not url.host and url.scheme != "hdfs":  # Hadoop's configuration may name the server
        raise Error(f"{url}: it names no {'bucket' if url.scheme == 's3' else 'server'}")
    _, colon, port = url.host.rpartition("]")[2].partition(":")
    if colon and not (port.isdecimal() and 0 < int(port) < 65536):
        # What follows the colon may be a password with its @ left out.
        raise Error(
            f"{url.scheme}://{url.host.partition(':')[0]}: the port must be a number from 1 to 65535"
        )
    return url


def store_of(url: Url) -> Store:
    """Shared by the threads of a process, so that connections are used again."""
    with _lock:
        return _store(replace(url, path="", query=""), setting("TIMEOUT"), os.getpid())


@functools.lru_cache(maxsize=64)
def _store(server: Url, timeout: float, _process: int) -> Store:
    extra = _EXTRAS[server.scheme]
    try:
        module = importlib.import_module(f"{__package__}.{extra}")
    except ImportError as error:
        raise Error(
            f"{server.scheme}:// needs the {extra!r} extra ({error}); "
            f'in a clone of hep-datasets, run: pip install ".[{extra}]"'
        ) from None
    store: Store = module.STORE(server, timeout)
    return store


def status(url: Url) -> Entry:
    entry = retried(url, lambda: store_of(url).status(url))
    if entry.is_folder:
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    return entry


def listing(url: Url) -> dict[str, Entry]:
    return retried(url, lambda: store_of(url).listing(url))
