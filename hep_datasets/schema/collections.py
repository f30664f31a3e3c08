"""Which branches belong together, going by their names."""

import collections
import os
import re
from collections.abc import Iterable


def collection_of(name: str) -> str:
    """`Jet` for `Jet_pt` and `Jet.PT`, and nothing for a name with neither mark."""
    found = re.match(r"[^.]+(?=\.)|.[^_]*(?=_)", name)
    return found[0] if found else ""


def sibling(name: str, lists: Iterable[str]) -> str | None:
    """A list of the collection that the branch `name` would belong to: the one whose name starts most alike."""
    collection = collection_of(name)
    related = [other for other in lists if collection and collection_of(other) == collection]
    return max(related, key=lambda other: len(os.path.commonprefix([name, other])), default=None)  # noqa: RUF071


def stem(name: str) -> str:
    return collection_of(name) or name


def by_collection(names: Iterable[str]) -> dict[str, list[str]]:
    """In file order. A counter such as `nJet` joins its collection, and branches that stand alone come under ""."""
    stems = {name: stem(name) for name in names}
    known = set(stems.values())
    for name, own in stems.items():
        counter = re.fullmatch(r"[nN](.+)|(.+)_size", name)
        stems[name] = (
            counter[counter.lastindex or 0]
            if counter and counter[counter.lastindex or 0] in known
            else own
        )
    sizes = collections.Counter(stems.values())
    groups: dict[str, list[str]] = {"": []}
    for name, own in stems.items():
        groups.setdefault(own if sizes[own] > 1 else "", []).append(name)
    return {name: members for name, members in groups.items() if members}
