# mypy: disable-error-code="import-not-found, import-untyped"
"""S3 and the stores that imitate it. The endpoint and the keys come from where AWS's own tools find them."""

import errno
from collections.abc import Callable, Sequence
from typing import Any

import s3fs
from botocore.exceptions import NoCredentialsError, ParamValidationError

from hep_datasets.storage.remote.retries import setting
from hep_datasets.storage.remote.store import (
    Entry,
    Handle,
    Range,
    Store,
    entries_of,
    entry_of,
    refusal,
)
from hep_datasets.storage.remote.url import Url


class S3Store(Store):
    def __init__(self, server: Url, timeout: float) -> None:
        super().__init__(server, timeout)
        key, secret = server.login
        self._files = self._connected(**({"key": key, "secret": secret} if key else {}))

    def _connected(self, **identity: Any) -> Any:
        files = s3fs.S3FileSystem(
            version_aware=True, use_listings_cache=False, skip_instance_cache=True, **identity
        )
        files.retries = 1  # s3fs and botocore would each multiply our own attempts
        files.config_kwargs = {
            "connect_timeout": self.timeout,
            "read_timeout": self.timeout,
            "retries": {"total_max_attempts": 1},
            "max_pool_connections": int(setting("CONNECTIONS")),
        } | files.config_kwargs
        return files

    def ask(self, question: Callable[[Any], Any]) -> Any:
        try:
            try:
                return question(self._files)
            except NoCredentialsError:  # public buckets need none
                self._files = self._connected(anon=True)
                return question(self._files)
        except FileNotFoundError:
            raise refusal(errno.ENOENT) from None
        except (OSError, ParamValidationError) as error:
            status = getattr(error.__cause__, "response", None) or {}
            code = status.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            if code in (401, 403) or (isinstance(error, PermissionError) and not code):
                raise refusal(errno.EACCES, str(error)) from None
            if isinstance(error, ParamValidationError) or code in (301, 405, 416):
                raise refusal(errno.EINVAL, str(error)) from None
            raise

    def status(self, url: Url) -> Entry:
        return entry_of(self.ask(lambda files: files.info(_key(url), refresh=True)), "ETag")

    def listing(self, url: Url) -> dict[str, Entry]:
        folder = url.host + url.path
        return entries_of(
            self.ask(lambda files: files.ls(folder, detail=True, refresh=True)), folder, "ETag"
        )

    def open(self, url: Url, size: int) -> Handle:
        return _S3Handle(self, _key(url))


def _key(url: Url) -> str:
    return url.host + url.path + (url.query and f"?{url.query}")  # s3fs reads ?versionId=


class _S3Handle(Handle):
    def __init__(self, store: S3Store, key: str) -> None:
        self._store, self._key = store, key

    def fetch(self, ranges: Sequence[Range]) -> list[bytes]:
        return list(
            self._store.ask(
                lambda files: [files.cat_file(self._key, start=a, end=b) for a, b in ranges]
            )
        )


STORE = S3Store
