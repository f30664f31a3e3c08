"""Which branches belong together, going by their names."""

import collections
import re
from collections.abc import Iterable

from hep_datasets.transform.conforming import collection_of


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
