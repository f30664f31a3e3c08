"""From a recipe's paths, globs and lists to the input files."""

import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hep_datasets import limits
from hep_datasets.readers.location import Location, locate
from hep_datasets.recipe.model import Recipe
from tfds_adapters.errors import Error, located, reading, suggestion

LIST_SUFFIXES = (".txt", ".list", ".lst")
TOY = "toy://"


@dataclass(frozen=True)
class InputFile:
    index: int
    location: Location
    sample: int
    split: str | None


def input_files(recipe: Recipe, data_dir: Path) -> tuple[InputFile, ...]:
    """In the recipe's order, with each glob sorted. The toy simulation is kept in `data_dir`."""
    finder = _Finder(recipe, data_dir)
    assigned: dict[str, str] = {}
    with located(f"{recipe.source}: splits.files"):
        for split, entry in recipe.splits.files:
            for location in finder.expand(entry, Path(recipe.folder)):
                if assigned.setdefault(location.identity, split) != split:
                    raise Error(f"{location} is in two splits")
    files: dict[str, InputFile] = {}
    for index, sample in enumerate(recipe.samples):
        with located(f"{recipe.source}: {sample.key}files"):
            for listed_under, entry in sample.files:
                for location in finder.expand(entry, Path(recipe.folder)):
                    identity = location.identity
                    if identity in files:
                        raise Error(f"{location} is listed twice")
                    if assigned and identity not in assigned:
                        raise Error(f"{location} is in none of splits.files")
                    files[identity] = InputFile(len(files), location, index, assigned.get(identity, listed_under))
    if strays := assigned.keys() - files.keys():
        raise Error(f"{recipe.source}: splits.files: {min(strays)} is in no sample")
    if len(files) > limits.FILES:
        raise Error(f"{recipe.source}: a dataset may have at most {limits.FILES:,} input files")
    return tuple(files.values())


@dataclass(frozen=True)
class _Finder:
    recipe: Recipe
    data_dir: Path

    def expand(self, entry: str, folder: Path, *, lists: bool = True) -> Iterator[Location]:
        for path in self._matches(entry, folder):
            if not path.lower().endswith(LIST_SUFFIXES):
                yield self._located(path)
            elif lists:
                yield from self._listed(Path(path))
            else:
                raise Error(f"{path}: a list of files cannot name another list")

    def _matches(self, entry: str, folder: Path) -> list[str]:
        if entry.startswith(TOY):
            from hep_datasets.toy import toy_folder

            entry, folder = entry.removeprefix(TOY), toy_folder(self.data_dir)
        entry = os.path.expanduser(entry)  # noqa: PTH111
        if not glob.has_magic(entry) or (folder / entry).exists():
            return [str(folder / entry)]
        if found := glob.glob(entry, root_dir=folder, recursive=True):  # noqa: PTH207
            return [str(folder / path) for path in sorted(found)]
        raise Error(f"no file matches {str(folder / entry)!r}")

    def _listed(self, path: Path) -> Iterator[Location]:
        with reading(path, "not a list of files in UTF-8"):
            lines = [line.strip().strip('"') for line in path.read_text(encoding="utf-8-sig").splitlines()]
            entries = {number: line for number, line in enumerate(lines, 1) if line and not line.startswith("#")}
            if not entries:
                raise Error("it lists no files")
        for number, entry in entries.items():
            with located(f"{path}, line {number}"):
                yield from self.expand(entry, path.parent, lists=False)

    def _located(self, path: str) -> Location:
        if Path(path).is_dir():
            raise Error(f"{path} is a folder; name its files with a glob such as {str(Path(path, '*.root'))!r}")
        try:
            return locate(path)
        except OSError as error:
            if self.recipe.on_bad_file == "skip":
                return Location(path, -1, "")
            neighbours = [item.name for item in Path(path).parent.glob("*")]
            raise Error(f"{path}: {error.strerror}.{suggestion(Path(path).name, neighbours)}") from None
