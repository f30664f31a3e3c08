"""Globs on remote storage. fsspec's own leaves out a folder that fails to list, and with it part of a sample."""

import fnmatch
import re
from dataclasses import replace
from urllib.parse import unquote

from hep_datasets.basics.errors import Error, located
from hep_datasets.storage.remote import schemes
from hep_datasets.storage.remote.retries import at_once
from hep_datasets.storage.remote.store import Entry
from hep_datasets.storage.remote.url import WEB, Url

_MAGIC = re.compile(r"[*?[]")
_DEEPEST = 64
_FOLDER = Entry(is_folder=True)


def is_glob(url: Url) -> bool:
    return bool(_MAGIC.search(url.path))


class Globber:
    """Matches as `glob.glob` does, and lists no folder twice."""

    def __init__(self) -> None:
        self._listings: dict[Url, dict[str, Entry]] = {}

    def matches(self, pattern: Url) -> list[tuple[Url, Entry]]:
        """Sorted, each with what its folder's listing says of it."""
        parts = pattern.path.split("/")
        fixed = next(index for index, part in enumerate(parts) if _MAGIC.search(part))
        top = replace(pattern, path="/".join(parts[:fixed]))
        found = {top: _FOLDER}
        for part in filter(None, parts[fixed:] + ["*"] * (parts[-1] == "**")):
            folders = [url for url, entry in found.items() if entry.is_folder]
            if part == "**":
                found = dict.fromkeys(self._trees(folders), _FOLDER)
            else:
                found = self._children(folders, unquote(part) if pattern.scheme in WEB else part)
        files = [
            (url, entry)
            for url, entry in found.items()
            if not (entry.is_folder and parts[-1] == "**")
        ]
        return sorted(
            files, key=lambda file: unquote(file[0].path) if pattern.scheme in WEB else file[0].path
        )

    def _children(self, folders: list[Url], pattern: str) -> dict[Url, Entry]:
        return {
            folder.child(name): entry
            for folder, listing in zip(folders, at_once(self._listing, folders), strict=True)
            for name, entry in listing.items()
            if name == pattern
            or (fnmatch.fnmatchcase(name, pattern) and (name[:1] != "." or pattern[0] == "."))
        }

    def _trees(self, folders: list[Url]) -> list[Url]:
        found: list[Url] = []
        for _ in range(_DEEPEST):
            if not folders:
                return found
            found += folders
            folders = [
                url for url, entry in self._children(folders, "*").items() if entry.is_folder
            ]
        raise Error(
            f"{found[0]}: its folders go more than {_DEEPEST} deep; a link may lead in a circle"
        )

    def _listing(self, folder: Url) -> dict[str, Entry]:
        if folder not in self._listings:
            with located(folder):
                try:
                    self._listings[folder] = schemes.listing(folder)
                except OSError as error:
                    raise Error(
                        f"cannot list it: {error.strerror}. Without a listing, name each file"
                    ) from None
        return self._listings[folder]
