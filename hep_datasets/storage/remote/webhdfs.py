"""HDFS through its REST interface.

The requests go through fsspec's session and not its methods, which have no time limit and take a data node's
error page for the file's bytes.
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
_REFUSALS = {"FileNotFoundException": errno.ENOENT, "IllegalArgumentException": errno.EINVAL}
_REFUSALS |= dict.fromkeys(
    ["AccessControlException", "SecurityException", "InvalidToken"], errno.EACCES
)


def _without_queries(record: logging.LogRecord) -> bool:
    record.msg, record.args = re.sub(r"(/webhdfs/v1[^\s?]*)\?\S+", r"\1", record.getMessage()), ()
    return True


logging.getLogger("urllib3.connectionpool").addFilter(
    _without_queries
)  # it logs each request, token included


class WebHdfsStore(Store):
    def __init__(self, server: Url, timeout: float) -> None:
        super().__init__(server, timeout)
        login = {
            key: value
            for key, value in zip(("user", "password"), server.login, strict=True)
            if value
        }
        port = urlsplit(f"//{server.host}").port
        host = server.host.removesuffix(f":{port}")
        self._files = WebHDFS(host, port or _DEFAULT_PORT, skip_instance_cache=True, **login)

    def ask(self, url: Url, operation: str, **arguments: int) -> Any:
        query = self._files.pars | dict(parse_qsl(url.query)) | arguments | {"op": operation}
        response = self._files.session.get(
            self._files.url + quote(url.path or "/"), params=query, timeout=self.timeout
        )
        # Hadoop gives status 403 to any IOException, such as a data node being down, so its name decides.
        if not response.ok and (found := re.search(r'"exception"\s*:\s*"(\w+)"', response.text)):
            raise (
                refusal(_REFUSALS[found[1]], found[1])
                if found[1] in _REFUSALS
                else ConnectionError(found[1])
            )
        check_http_status(response.status_code)
        return response

    def status(self, url: Url) -> Entry:
        return _entry(self.ask(url, "GETFILESTATUS").json()["FileStatus"])

    def listing(self, url: Url) -> dict[str, Entry]:
        found = self.ask(url, "LISTSTATUS").json()["FileStatuses"]["FileStatus"]
        return {item["pathSuffix"]: _entry(item) for item in found if item["pathSuffix"]}

    def open(self, url: Url, size: int) -> Handle:
        return _WebHdfsHandle(self, url)


def _entry(status: dict[str, Any]) -> Entry:
    return Entry(status["length"], str(status["modificationTime"]), status["type"] == "DIRECTORY")


class _WebHdfsHandle(Handle):
    def __init__(self, store: WebHdfsStore, url: Url) -> None:
        self._store, self._url = store, url

    def fetch(self, ranges: Sequence[Range]) -> list[bytes]:
        return [
            self._store.ask(self._url, "OPEN", offset=a, length=b - a).content for a, b in ranges
        ]


STORE = WebHdfsStore
