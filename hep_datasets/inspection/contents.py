"""`inspect FILE`: trees and branches, from the metadata."""

import itertools
import re
from dataclasses import dataclass

from hep_datasets.basics.errors import Error, UnreadableError, suggestion
from hep_datasets.basics.messages import listing, printable, size_text, table
from hep_datasets.inspection.files import File
from hep_datasets.planning.schemas import matcher
from hep_datasets.schema.branches import TEXT, Branch
from hep_datasets.schema.collections import by_collection

_LISTED_IN_FULL = 100
_KINEMATIC = re.compile(r"[._](pt|eta|phi)$", re.IGNORECASE)


@dataclass(frozen=True)
class BranchEntry:
    name: str
    collection: str
    type: str
    shape: str
    bytes: int
    """Decompressed."""
    usable: bool
    note: str


@dataclass(frozen=True)
class TreeEntry:
    name: str | None
    entries: int
    branches: list[BranchEntry]
    problem: str = ""


@dataclass(frozen=True)
class Contents:
    path: str
    format: str
    bytes: int
    pattern: str | None
    trees: list[TreeEntry]

    def text(self) -> str:
        parts = [printable(f"{self.path}: {self.format}, {size_text(self.bytes)}")]
        in_full = self.pattern or sum(len(tree.branches) for tree in self.trees) <= _LISTED_IN_FULL
        for tree in self.trees:
            title = f"tree {tree.name}: " if tree.name else ""
            counts = f"{tree.entries:,} entries, {len(tree.branches):,} {'matching ' * bool(self.pattern)}branches"
            parts.append(printable(title + (tree.problem or counts)).replace("\n", "\\n"))
            if tree.branches:
                parts[-1] += "\n" + (_branch_table if in_full else _collection_table)(tree.branches)
        if not in_full:
            parts.append(
                "Add a collection's name or a pattern, such as 'Jet_*' or '*', to list the branches."
            )
        return "\n\n".join(parts)


def contents(file: File, pattern: str | None) -> Contents:
    """`pattern` matches a branch's name or its collection's."""
    trees = [_tree(file, name) for name in file.trees]
    if pattern:
        matches, names = (
            matcher(pattern).fullmatch,
            [b.name for tree in trees for b in tree.branches],
        )
        trees = [
            TreeEntry(tree.name, tree.entries, kept)
            for tree in trees
            if (kept := [b for b in tree.branches if matches(b.name) or matches(b.collection)])
        ]
        if not trees:
            raise Error(
                f"{file.location}: no branch matches {pattern!r}.{suggestion(pattern, names)}"
            )
    return Contents(file.location.path, file.format, file.location.size, pattern, trees)


def _tree(file: File, name: str | None) -> TreeEntry:
    try:
        described = file.describe(name)
    except UnreadableError as error:
        if len(file.trees) == 1:
            raise
        return TreeEntry(name, 0, [], str(error))
    sizes = dict(zip(described.schema, described.nbytes, strict=True))
    branches = [
        _entry(member, collection, described.schema[member], int(sizes[member]))
        for collection, members in by_collection(described.schema).items()
        for member in members
    ]
    return TreeEntry(name, described.entries, branches)


def _entry(name: str, collection: str, branch: Branch, nbytes: int) -> BranchEntry:
    if branch.problem:
        return BranchEntry(name, collection, "", "", nbytes, False, branch.problem)
    shape, note = ("flat", "jagged", "doubly jagged")[min(branch.depth, 2)], ""
    if branch.inner:
        shape = f"jagged x {branch.inner}"
    elif branch.depth > 1:
        note = "in an expression that reduces the inner lists"
    elif branch.dtype == TEXT:
        note = "by name; patterns skip text"
    return BranchEntry(name, collection, branch.dtype, shape, nbytes, True, note)


def _size(nbytes: int) -> str:
    return size_text(nbytes) if nbytes else "-"


def _branch_table(branches: list[BranchEntry]) -> str:
    rows = [
        [
            b.collection if not index else "",
            b.name,
            b.type,
            b.shape,
            _size(b.bytes),
            ": ".join(filter(None, ["yes" if b.usable else "no", b.note])),
        ]
        for _, members in itertools.groupby(branches, lambda branch: branch.collection)
        for index, b in enumerate(members)
    ]
    return table(["collection", "branch", "type", "shape", "size", "usable"], rows, "<<<<><")


def _collection_table(branches: list[BranchEntry]) -> str:
    rows = []
    for collection, group in itertools.groupby(branches, lambda branch: branch.collection):
        members = sorted(
            group, key=lambda branch: (not _KINEMATIC.search(branch.name), not branch.usable)
        )
        flat, unusable = sum(b.shape == "flat" for b in members), sum(not b.usable for b in members)
        names = [b.name.removeprefix(f"{collection}.") for b in members]
        shown = max(
            1, sum(width <= 45 for width in itertools.accumulate(len(name) + 2 for name in names))
        )
        counts = [count or "" for count in (flat, len(members) - flat - unusable, unusable)]
        rows.append(
            [
                collection or "(none)",
                *counts,
                _size(sum(b.bytes for b in members)),
                listing(names, shown),
            ]
        )
    return table(["collection", "flat", "jagged", "unusable", "size", "branches"], rows, "<>>>><")
