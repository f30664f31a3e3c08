"""From what a user typed to a file, its format and its trees."""

from dataclasses import dataclass

from hep_datasets import readers
from hep_datasets.basics.errors import reading
from hep_datasets.datasets.catalog import data_directory
from hep_datasets.readers.table import Description, Options
from hep_datasets.recipe.files import TOY
from hep_datasets.storage.location import Location, locate
from hep_datasets.storage.stream import open_stream


def find(given: str, data_dir: str | None = None) -> Location:
    if not given.startswith(TOY):
        return locate(given)
    from hep_datasets.recipe.toy import toy_folder

    return locate(str(toy_folder(data_directory(data_dir)) / given.removeprefix(TOY)))


@dataclass(frozen=True)
class File:
    location: Location
    format: str
    trees: tuple[str | None, ...]
    """The ones asked for. A format without trees has one, None."""

    @classmethod
    def at(cls, location: Location, tree: str | None) -> "File":
        with reading(location), open_stream(location) as stream:
            if (found := readers.format_of(stream)) != "root":
                return cls(location, found, (None,))
            from hep_datasets.readers.root.file import chosen_tree, open_file, trees_in

            trees = trees_in(open_file(stream))
            return cls(
                location,
                found,
                tuple(trees if trees and tree is None else [chosen_tree(trees, tree)]),
            )

    def describe(self, tree: str | None) -> Description:
        return readers.describe(self.location, Options(tree))

    def main_tree(self) -> str | None:
        """The only tree, else Events, else the one with the most values."""
        if len(self.trees) == 1:
            return self.trees[0]
        if "Events" in self.trees:
            return "Events"
        described = {tree: self.describe(tree) for tree in self.trees}
        return max(
            described, key=lambda tree: described[tree].entries * len(described[tree].schema)
        )
