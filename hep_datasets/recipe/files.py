"""From a recipe's paths, URLs, globs and lists to the input files."""

import contextlib
import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hep_datasets.basics import limits
from hep_datasets.basics.errors import Error, located, reading, suggestion
from hep_datasets.recipe.model import Recipe
from hep_datasets.storage.location import Location, locate
from hep_datasets.storage.remote import schemes
from hep_datasets.storage.remote.globs import Globber, is_glob
from hep_datasets.storage.remote.retries import at_once
from hep_datasets.storage.remote.url import Url, is_chain, is_url
from hep_datasets.storage.stream import open_stream

LIST_SUFFIXES = (".txt", ".list", ".lst")
TOY = "toy://"
_LARGEST_LIST = 1 << 30

Place = Path | Url


@dataclass(frozen=True)
class InputFile:
    index: int
    location: Location
    sample: int
    split: str | None


def input_files(recipe: Recipe, data_dir: Path) -> tuple[InputFile, ...]:
    """In the recipe's order, with each glob sorted. The toy simulation is kept in `data_dir`."""
    finder = _Finder(recipe, data_dir)
    assigned: dict[str, str | None] = {}
    with located(f"{recipe.source}: splits.files"):
        for split, location in finder.expand(recipe.splits.files):
            if assigned.setdefault(location.identity, split) != split:
                raise Error(f"{location} is in two splits")
    files: dict[str, InputFile] = {}
    for index, sample in enumerate(recipe.samples):
        with located(f"{recipe.source}: {sample.key}files"):
            for listed_under, location in finder.expand(sample.files):
                identity = location.identity
                if identity in files:
                    raise Error(f"{location} is listed twice")
                if assigned and identity not in assigned:
                    raise Error(f"{location} is in none of splits.files")
                files[identity] = InputFile(
                    len(files), location, index, assigned.get(identity, listed_under)
                )
    if strays := assigned.keys() - files.keys():
        raise Error(f"{recipe.source}: splits.files: {min(strays)} is in no sample")
    if len(files) > limits.FILES:
        raise Error(f"{recipe.source}: a dataset may have at most {limits.FILES:,} input files")
    return tuple(files.values())


class _Finder:
    def __init__(self, recipe: Recipe, data_dir: Path) -> None:
        self._recipe, self._data_dir = recipe, data_dir
        self._globber = Globber()
        self._remote: dict[Url, Location | OSError] = {}

    def expand(
        self, entries: Sequence[tuple[str | None, str]]
    ) -> Iterator[tuple[str | None, Location]]:
        """Each file with the split that it is listed under. Servers are asked about many files at once."""
        found = [(split, *named) for split, entry in entries for named in self._named(entry)]
        at_once(
            self._status,
            list(dict.fromkeys(place for _, place, _ in found if isinstance(place, Url))),
        )
        for split, place, line in found:
            with located(line) if line else contextlib.nullcontext():
                location = self._located(place, may_skip=self._recipe.on_bad_file == "skip")
            yield split, location

    def _named(self, entry: str) -> Iterator[tuple[Place, str]]:
        """Each file, and the line of the list that names it."""
        for place in self._matches(entry, Path(self._recipe.folder)):
            yield from self._listed(place) if _is_list(place) else [(place, "")]

    def _listed(self, place: Place) -> Iterator[tuple[Place, str]]:
        location = self._located(place, may_skip=False)
        with reading(place, "not a list of files in UTF-8"):
            if isinstance(place, Url):
                if location.size > _LARGEST_LIST:
                    raise Error(f"at {location.size:,} bytes it is too large for a list of files")
                with open_stream(location) as stream:
                    data = stream.read()
            else:
                data = place.read_bytes()
            lines = [line.strip().strip('"') for line in data.decode("utf-8-sig").splitlines()]
            entries = {
                number: line
                for number, line in enumerate(lines, 1)
                if line and not line.startswith("#")
            }
            if not entries:
                raise Error("it lists no files")
        for number, entry in entries.items():
            with located(line := f"{place}, line {number}"):
                for match in self._matches(entry, place.parent):
                    if _is_list(match):
                        raise Error(f"{match}: a list of files cannot name another list")
                    yield match, line

    def _matches(self, entry: str, folder: Place) -> Sequence[Place]:
        if entry.startswith(TOY):
            from hep_datasets.recipe.toy import toy_folder

            entry, folder = entry.removeprefix(TOY), toy_folder(self._data_dir)
        if is_url(entry) or is_chain(entry):
            return self._remote_matches(schemes.parsed(entry))
        if isinstance(folder, Url):
            if not entry.startswith("/"):
                return self._remote_matches(folder.below(entry))
            folder = Path("/")
        path = os.path.expanduser(entry)  # noqa: PTH111
        if os.path.exists(folder / path):  # noqa: PTH110
            return [folder / path]
        if found := glob.glob(path, root_dir=folder, recursive=True):  # noqa: PTH207
            return [folder / match for match in sorted(found)]
        if self._recipe.redirector and entry.startswith("/"):
            with located("redirector"):
                redirector = schemes.parsed(self._recipe.redirector)
            return self._remote_matches(redirector.below(entry))
        if glob.has_magic(path):
            raise Error(f"no file matches {str(folder / path)!r}{_hint(folder / path)}")
        return [folder / path]

    def _remote_matches(self, url: Url) -> list[Url]:
        if not is_glob(url):
            return [url]
        if not (found := self._globber.matches(url)):
            raise Error(f"no file matches {str(url)!r}")
        for match, entry in found:
            if entry.size >= 0 and not entry.is_folder:
                self._remote.setdefault(match, Location.of(match, entry))
        return [match for match, _ in found]

    def _status(self, url: Url) -> Location | OSError:
        if url not in self._remote:
            try:
                with located(url):
                    self._remote[url] = Location.of(url, schemes.status(url))
            except OSError as error:
                self._remote[url] = error
        return self._remote[url]

    def _located(self, place: Place, *, may_skip: bool) -> Location:
        found = self._status(place) if isinstance(place, Url) else _local_status(place)
        if isinstance(found, Location):
            return found
        if isinstance(found, IsADirectoryError):
            example = place.below("*.root") if isinstance(place, Url) else place / "*.root"
            raise Error(f"{place} is a folder; name its files with a glob such as {str(example)!r}")
        if may_skip:
            return Location(str(place), -1, "", place if isinstance(place, Url) else None)
        if isinstance(place, Url):
            raise Error(f"{place}: {found.strerror}")
        neighbours = [item.name for item in place.parent.glob("*")]
        raise Error(f"{place}: {found.strerror}{_hint(place)}.{suggestion(place.name, neighbours)}")


def _hint(path: Path) -> str:
    return (
        "; a logical name needs the recipe's redirector key"
        if path.is_relative_to("/store")
        else ""
    )


def _local_status(path: Path) -> Location | OSError:
    try:
        return IsADirectoryError() if path.is_dir() else locate(str(path))
    except OSError as error:
        return error


def _is_list(place: Place) -> bool:
    return place.name.lower().endswith(LIST_SUFFIXES)
