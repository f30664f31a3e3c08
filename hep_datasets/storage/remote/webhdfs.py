"""HDFS through its REST interface.

The requests go through fsspec's session and not its methods, which have no time limit and take a
data node's error page for the file's bytes.
"""

import errno
import logging
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from fsspec.implementations.webhdfs import WebHDFS

from hep_datasets.storage.remote.store import (
    Entry,
    Handle,
    Range,
    Store,
    check_http_status,
    refusal,
)
from hep_datasets.storage.remote.url import Url

_DEFAULT_PORT = 9870
_REFUSALS = {
    "FileNotFoundException": errno.ENOENT,
    "IllegalArgumentException": errno.EINVAL,
    "AccessControlException": errno.EACCES,
    "SecurityException": errno.EACCES,
    "InvalidToken": errno.EACCES,
}
_JAVA_EXCEPTION = re.compile(r'"exception"\s*:\s*"(?P<name>\w+)"')
_PATH_AND_QUERY = re.compile(r"(?P<path>/webhdfs/v1[^\s?]*)\?\S+")


def _remove_queries(record: logging.LogRecord) -> bool:
    record.msg = _PATH_AND_QUERY.sub(r"\g<path>", record.getMessage())
    record.args = ()
    return True


# urllib3 logs each request, token included.
logging.getLogger("urllib3.connectionpool").addFilter(_remove_queries)


class WebHdfsStore(Store):
    def __init__(self, server: Url, timeout: float) -> None:
        super().__init__(server, timeout)
        user, password = server.login
        login = {}
        if user:
            login["user"] = user
        if password:
            login["password"] = password
        port = urlsplit(f"//{server.host}").port
        host = server.host.removesuffix(f":{port}")
        self._file_system = WebHDFS(host, port or _DEFAULT_PORT, skip_instance_cache=True, **login)

    def ask(self, url: Url, operation: str, **arguments: int) -> Any:
        """The server's response to one of its operations, if it succeeds."""
        query = dict(self._file_system.pars)
        query.update(parse_qsl(url.query))
        query.update(arguments)
        query["op"] = operation
        address = self._file_system.url + quote(url.path or "/")
        response = self._file_system.session.get(address, params=query, timeout=self.timeout)
        if not response.ok:
            _raise_java_exception(response.text)
        check_http_status(response.status_code)
        return response

    def status(self, url: Url) -> Entry:
        answer = self.ask(url, "GETFILESTATUS").json()
        return _entry(answer["FileStatus"])

    def listing(self, url: Url) -> dict[str, Entry]:
        answer = self.ask(url, "LISTSTATUS").json()
        entries = {}
        for status in answer["FileStatuses"]["FileStatus"]:
            name = status["pathSuffix"]
            if name:  # a file lists itself, without a name
                entries[name] = _entry(status)
        return entries

    def open(self, url: Url, size: int) -> Handle:
        return _WebHdfsHandle(self, url)


def _raise_java_exception(error_page: str) -> None:
    """Hadoop gives status 403 to any IOException, such as a dead data node, so names decide."""
    exception = _JAVA_EXCEPTION.search(error_page)
    if not exception:
        return
    name = exception["name"]
    if name in _REFUSALS:
        raise refusal(_REFUSALS[name], name)
    raise ConnectionError(name)


def _entry(status: dict[str, Any]) -> Entry:
    return Entry(status["length"], str(status["modificationTime"]), status["type"] == "DIRECTORY")


class _WebHdfsHandle(Handle):
    def __init__(self, store: WebHdfsStore, url: Url) -> None:
        self._store = store
        self._url = url

    def fetch(self, ranges: Sequence[Range]) -> list[bytes]:
        pieces = []
        for start, stop in ranges:
            response = self._store.ask(self._url, "OPEN", offset=start, length=stop - start)
            pieces.append(response.content)
        return pieces


STORE = WebHdfsStore
