# mypy: disable-error-code="import-not-found, import-untyped"
"""HDFS by its own protocol, with no JVM."""

import errno
import functools
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlsplit

from hdfs_native.fsspec import HdfsFileSystem

from hep_datasets.storage.remote.store import Entry, Handle, Range, Store, refusal
from hep_datasets.storage.remote.url import Url


class HdfsStore(Store):
    _files: Any = None

    def ask(self, question: Callable[[Any], Any]) -> Any:
        """hdfs-native waits for ever on a silent server, so it runs in a thread that can be left behind."""
        answers: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def answer() -> None:
            try:
                answers.put(question(self._client()))
            except BaseException as error:  # a panic in its Rust is no Exception
                answers.put(error)

        threading.Thread(target=answer, daemon=True).start()
        try:
            found = answers.get(timeout=self.timeout)
        except queue.Empty:
            found = TimeoutError()
        if not isinstance(found, BaseException):
            return found
        if isinstance(found, FileNotFoundError):
            raise refusal(errno.ENOENT)
        if isinstance(found, PermissionError) or "AccessControlException" in str(found):
            raise refusal(errno.EACCES)
        self._files = None  # the next attempt connects anew
        raise found if isinstance(found, Exception) else RuntimeError(found)

    def _client(self) -> Any:
        """fsspec's own methods parse a path as a URL, which cuts a name at # or ?."""
        server = urlsplit(f"//{self.server.host}")
        files = self._files or HdfsFileSystem(
            server.hostname, server.port, skip_instance_cache=True
        )
        self._files = files
        return files.client

    def status(self, url: Url) -> Entry:
        return _entry(self.ask(lambda client: client.get_file_info(url.path or "/")))

    def listing(self, url: Url) -> dict[str, Entry]:
        found = self.ask(lambda client: list(client.list_status(url.path or "/")))
        return {
            item.path.rpartition("/")[2]: _entry(item) for item in found if item.path != url.path
        }

    def open(self, url: Url, size: int) -> Handle:
        return _HdfsHandle(self, url.path)


def _entry(status: Any) -> Entry:
    return Entry(status.length, str(status.modification_time), status.isdir)


class _HdfsHandle(Handle):
    def __init__(self, store: HdfsStore, path: str) -> None:
        self._store, self._path = store, path
        self._reader: Any = None

    def fetch(self, ranges: Sequence[Range]) -> list[bytes]:
        try:
            return [self._store.ask(functools.partial(self._read, *span)) for span in ranges]
        except Exception:
            self._reader = None  # the blocks may have moved
            raise

    def _read(self, start: int, stop: int, client: Any) -> bytes:
        reader = self._reader = self._reader or client.read(self._path)
        if stop > len(reader):
            raise refusal(errno.ESTALE, "its size has changed")
        return bytes(reader.read_range(start, stop - start))


STORE = HdfsStore
