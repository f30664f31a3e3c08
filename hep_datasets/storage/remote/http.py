"""HTTP and HTTPS.

The requests go through fsspec's session and not its methods, which log whole URLs, take any fault for a
missing file, and hold the whole file in memory when a server ignores `Range`.
"""

import asyncio
import contextlib
import errno
import os
import re
import tempfile
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from html.parser import HTMLParser
from typing import IO
from urllib.parse import quote, unquote, urljoin, urlsplit

import aiohttp
import xxhash
from fsspec.asyn import sync
from fsspec.implementations.http import HTTPFileSystem

from hep_datasets.storage.remote.store import (
    Entry,
    Handle,
    Range,
    Store,
    check_http_status,
    refusal,
)
from hep_datasets.storage.remote.url import Url

_PARTIAL, _PAST_THE_END = 206, 416
_BLOCK = 1 << 20
_LARGEST_INDEX = 64 << 20


class HttpStore(Store):
    def __init__(self, server: Url, timeout: float) -> None:
        super().__init__(server, timeout)
        # A limit on silence, so that a slow link still works. A signed URL must not be quoted anew.
        limits = aiohttp.ClientTimeout(sock_connect=timeout, sock_read=timeout)
        session = {
            "timeout": limits,
            "auto_decompress": False,
            "trust_env": True,
            "requote_redirect_url": False,
        }
        self.files = HTTPFileSystem(encoded=True, client_kwargs=session, skip_instance_cache=True)

    @contextlib.asynccontextmanager
    async def get(
        self, url: Url, span: Range | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        options = dict(self.files.kwargs)
        headers = options.pop("headers", {}) | {"Accept-Encoding": "identity"}
        headers |= {"Range": f"bytes={span[0]}-{span[1] - 1}"} if span else {}
        login = url.userinfo and ":".join(quote(part, safe="") for part in url.login)
        target = self.files.encode_url(
            quote(replace(url, userinfo=login).whole, safe="%/:?@[]!$&'()*+,;=")
        )
        async with (await self.files.set_session()).get(
            target, headers=headers, **options
        ) as response:
            if response.status != _PAST_THE_END:
                check_http_status(response.status)
            yield response

    def status(self, url: Url) -> Entry:
        return Entry(*sync(self.files.loop, self._status, url))

    async def _status(self, url: Url) -> Entry:
        async with self.get(
            url, (0, 1)
        ) as response:  # not HEAD, for which a signed URL is not valid
            if response.content_type == "text/html" and response.url.path.endswith("/"):
                return Entry(is_folder=True)
            stamp = response.headers.get("ETag") or response.headers.get("Last-Modified", "")
            if response.status == _PAST_THE_END:
                return Entry(0, stamp)
            if response.status == _PARTIAL:
                await response.content.read(1)  # so that the connection can be used again
            size = (
                _content_range(response)[1]
                if response.status == _PARTIAL
                else response.content_length
            )
            if size is not None:
                return Entry(size, stamp)
        async with self.get(url) as response:
            size, checksum = 0, xxhash.xxh3_64()
            async for block in response.content.iter_chunked(_BLOCK):
                size += len(block)
                checksum.update(block)
            return Entry(size, checksum.hexdigest())

    def listing(self, url: Url) -> dict[str, Entry]:
        """The links of an index page that lead one level down."""
        address, page = sync(
            self.files.loop, self._index, replace(url, path=url.path.rstrip("/") + "/")
        )
        links, base, found = _Links(), urlsplit(address), {}
        links.feed(page)
        for link in links.targets:
            with contextlib.suppress(ValueError):
                target = urlsplit(urljoin(address, link))
                folder, _, name = unquote(target.path).rstrip("/").rpartition("/")
                if (
                    name
                    and target.netloc == base.netloc
                    and folder == unquote(base.path).rstrip("/")
                ):
                    found[name] = Entry(is_folder=target.path.endswith("/"))
        return found

    async def _index(self, url: Url) -> tuple[str, str]:
        async with self.get(url) as response:
            page = bytearray()
            async for block in response.content.iter_chunked(_BLOCK):
                page += block
                if "html" not in response.content_type or len(page) > _LARGEST_INDEX:
                    raise refusal(errno.ENOTDIR, "the server gives no index page for it")
            return str(response.url.with_user(None)), page.decode(errors="replace")

    def open(self, url: Url, size: int) -> Handle:
        return _HttpHandle(self, url, size)


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.targets: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.targets += [value for key, value in attrs if (tag, key) == ("a", "href") and value]


def _content_range(response: aiohttp.ClientResponse) -> tuple[int, int | None]:
    """Where the answer starts, and the file's size if the server knows it."""
    found = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", response.headers.get("Content-Range", ""))
    if not found:
        raise ConnectionError("the server sent part of the file and did not say which")
    return int(found[1]), None if found[2] == "*" else int(found[2])


class _HttpHandle(Handle):
    """If the server ignores `Range`, its answer is kept in a temporary file, which serves all later reads."""

    def __init__(self, store: HttpStore, url: Url, size: int) -> None:
        self._store, self._url, self._size = store, url, size
        self._copy: IO[bytes] | None = None
        self._copying = asyncio.Lock()

    def fetch(self, ranges: Sequence[Range]) -> list[bytes]:
        return [sync(self._store.files.loop, self._fetch, start, stop) for start, stop in ranges]

    async def _fetch(self, start: int, stop: int) -> bytes:
        if self._copy is None:
            async with self._store.get(self._url, (start, stop)) as response:
                if response.status == _PAST_THE_END:
                    self._check_size(start - 1)
                if response.status == _PARTIAL:
                    first, size = _content_range(response)
                    self._check_size(size)
                    if first != start or (response.content_length or 0) > stop - start:
                        raise ConnectionError(
                            "the server sent another part of the file than was asked for"
                        )
                    return await response.read()
                async with self._copying:
                    self._copy = self._copy or await self._copied(response)
        return os.pread(self._copy.fileno(), stop - start, start)

    def _check_size(self, size: int | None) -> None:
        if size not in (None, self._size):
            raise refusal(errno.ESTALE, "its size has changed")

    async def _copied(self, response: aiohttp.ClientResponse) -> IO[bytes]:
        self._check_size(response.content_length)
        with contextlib.ExitStack() as unless_whole:
            copy = unless_whole.enter_context(tempfile.TemporaryFile())
            async for block in response.content.iter_chunked(_BLOCK):
                copy.write(block)
                self._check_size(max(copy.tell(), self._size))
            if copy.tell() < self._size:
                raise ConnectionError(f"the server sent {copy.tell():,} of {self._size:,} bytes")
            copy.flush()
            unless_whole.pop_all()
        return copy

    def close(self) -> None:
        if self._copy:
            self._copy.close()


STORE = HttpStore
