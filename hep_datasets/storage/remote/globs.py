"""Globs on remote storage.

fsspec's own leaves out a folder that fails to list, and with it part of a sample.
"""

import fnmatch
import re
from dataclasses import replace

from hep_datasets.basics.errors import Error, located
from hep_datasets.storage.remote import schemes
from hep_datasets.storage.remote.retries import at_once
from hep_datasets.storage.remote.store import Entry
from hep_datasets.storage.remote.url import Url

_WILDCARD = re.compile(r"[*?[]")
_ANY_FOLDERS = "**"
_DEEPEST = 64
_FOLDER = Entry(is_folder=True)


def is_glob(url: Url) -> bool:
    return bool(_WILDCARD.search(url.path))


def with_literal_brackets(pattern: str) -> str:
    """So that `run[1]` matches that very name, and not `run1`."""
    return pattern.replace("[", "[[]")


class Globber:
    """Matches as `glob.glob` does, and lists no folder twice."""

    def __init__(self) -> None:
        self._listings: dict[Url, dict[str, Entry]] = {}

    def matches(self, pattern: Url) -> list[tuple[Url, Entry]]:
        """Sorted, each with what its folder's listing says of it."""
        top, parts = _split_at_first_wildcard(pattern)
        means_all_files = parts[-1] == _ANY_FOLDERS
        if means_all_files:
            parts.append("*")

        matched = {top: _FOLDER}
        for part in parts:
            folders = _folders_among(matched)
            if part == _ANY_FOLDERS:
                matched = dict.fromkeys(self._with_subfolders(folders), _FOLDER)
            elif part:
                name_pattern = pattern.unescaped(part)
                matched = self._children(folders, with_literal_brackets(name_pattern))
                if not matched:
                    matched = self._children(folders, name_pattern)
        if means_all_files:
            matched = {url: entry for url, entry in matched.items() if not entry.is_folder}

        in_order = sorted(matched, key=lambda url: url.unescaped(url.path))
        return [(url, matched[url]) for url in in_order]

    def _children(self, folders: list[Url], pattern: str) -> dict[Url, Entry]:
        listings = at_once(self._listing, folders)
        children = {}
        for folder, listing in zip(folders, listings, strict=True):
            for name, entry in listing.items():
                if _name_matches(name, pattern):
                    children[folder.child(name)] = entry
        return children

    def _with_subfolders(self, folders: list[Url]) -> list[Url]:
        all_folders: list[Url] = []
        for _ in range(_DEEPEST):
            if not folders:
                return all_folders
            all_folders += folders
            folders = _folders_among(self._children(folders, "*"))
        raise Error(
            f"{all_folders[0]}: its folders go more than {_DEEPEST} deep; "
            "a link may lead in a circle"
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


def _split_at_first_wildcard(pattern: Url) -> tuple[Url, list[str]]:
    """The deepest folder that the pattern names outright, and the parts of the path below it."""
    parts = pattern.path.split("/")
    first = next(index for index, part in enumerate(parts) if _WILDCARD.search(part))
    top = replace(pattern, path="/".join(parts[:first]))
    return top, parts[first:]


def _folders_among(entries: dict[Url, Entry]) -> list[Url]:
    return [url for url, entry in entries.items() if entry.is_folder]


def _name_matches(name: str, pattern: str) -> bool:
    if name == pattern:
        return True
    if name.startswith(".") and not pattern.startswith("."):
        return False  # a hidden file
    return fnmatch.fnmatchcase(name, pattern)
