"""How many columns a recipe derives from each list, which decides how much memory a chunk takes."""

import ast
import collections
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from hep_datasets.expressions.syntax import dependencies, is_branch, names_in, parse
from hep_datasets.schema.branches import Schema
from hep_datasets.schema.groups import Group


@dataclass(frozen=True)
class Footprint:
    """Counts of the columns that a recipe derives."""

    flat: int
    """Those that read no list, and so have one value per event."""
    by_lists: dict[tuple[str, ...], int]
    """The others, by the list branches that they read. Each can be as long as one of those."""


def derived_columns(
    groups: Sequence[Group], other_texts: Sequence[str], define: Mapping[str, str], branches: Schema
) -> Footprint:
    """Counts a column for each definition, and for each expression that is not just a name."""
    all_texts = list(other_texts)
    for group in groups:
        all_texts += group.expressions
    counts = collections.Counter[tuple[str, ...]]()

    lists_behind: dict[str, set[str]] = {}
    for name in dependencies(all_texts, define):
        if name in define:
            lists_behind[name] = _lists_read([define[name]], lists_behind)
            counts[tuple(sorted(lists_behind[name]))] += 1
        elif name in branches and branches[name].depth:
            lists_behind[name] = {name}

    texts = list(other_texts)
    for group in groups:
        if _copies_its_columns(group, define, branches):
            lists = _lists_read(group.expressions, lists_behind)
            counts[tuple(sorted(lists))] += len(group.expressions)
        else:
            texts += group.expressions
    for text in texts:
        if not isinstance(parse(text), ast.Name):
            counts[tuple(sorted(_lists_read([text], lists_behind)))] += 1
    flat = counts.pop((), 0)
    return Footprint(flat, dict(counts))


def _lists_read(texts: Iterable[str], lists_behind: Mapping[str, set[str]]) -> set[str]:
    lists: set[str] = set()
    for text in texts:
        for name in names_in(text):
            lists.update(lists_behind.get(name, ()))
    return lists


def _copies_its_columns(group: Group, define: Mapping[str, str], branches: Schema) -> bool:
    """A group of objects does, unless it takes whole list branches as they are."""
    if group.kind != "objects":
        return False
    if group.where or group.sort_by:
        return True
    for text in group.expressions:
        if not is_branch(text, define):
            return True
        name = names_in(text)[0]
        if name not in branches or not branches[name].depth:
            return True
    return False
