"""What a starter recipe takes from a file, going by the branches' names and the first events."""

import os
import re
from dataclasses import dataclass, field

import numpy as np

from hep_datasets import readers
from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.planning.groups import TRUTH
from hep_datasets.readers.table import Description, Options
from hep_datasets.schema.branches import TEXT, Schema
from hep_datasets.schema.collections import by_collection, stem
from hep_datasets.storage.location import Location

EVENTS_READ = 1000
_MANY_FLAGS = 12
_IDENTIFIER = re.compile(
    r"(^|\.)(run|lumi(nosity)?(Block)?|event|evt)(_?(Number|id))?$", re.IGNORECASE
)
_BOOKKEEPING = re.compile(
    r"fUniqueID$|\.m_pers(Key|Index)$|^index_ref$|ConfKeys?(Online)?\.|^xTrigDecision|^HLTNav_"
)
_MORE_TRUTH = re.compile(
    r"^(BornLeptons|HardScatter)|Ghost[BC]Hadrons|\.(pileUpMixture|actualInteractions)"
)
"""PHYSLITE's, where nothing in the name says so."""


@dataclass(frozen=True)
class Collection:
    name: str
    branches: list[str]
    length: int
    """Holds the whole list in 99% of the first events."""
    longest: int


@dataclass
class Choice:
    identifiers: list[str] = field(default_factory=list)
    flat: list[str] = field(default_factory=list)
    collections: list[Collection] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """Branches, by the reason."""


def choose(location: Location, described: Description) -> Choice:
    if not described.entries:
        raise Error(f"{location}: it has no entries to make a recipe from")
    schema, choice = described.schema, Choice()
    reasons = _reasons(schema, described.identifiers)
    named = [name for name in schema if reasons.get(name) == "identifiers"]
    wanted = {
        name: branch for name, branch in schema.items() if name not in reasons or name in named
    }
    sample = _first_events(
        location, Options(described.tree), wanted, min(described.entries, EVENTS_READ)
    )
    if named and 10 * len(np.unique([sample[name] for name in named], axis=1).T) > len(
        sample[named[0]]
    ):
        choice.identifiers = named  # else so few values would put most events in one split
    lists = {}
    for name in (name for name in wanted if name not in reasons):
        if not schema[name].depth:
            choice.flat.append(name)
        elif sample[name].any():
            lists[name] = sample[name]
        else:
            reasons[name] = "empty in the first events"
    choice.collections = _collections(lists)
    for name, reason in reasons.items():
        if name not in choice.identifiers:
            choice.left_out.setdefault(reason, []).append(name)
    if not choice.flat and not choice.collections:
        why = "; ".join(
            f"{len(names)} left out as {reason}" for reason, names in choice.left_out.items()
        )
        raise Error(
            f"{location}: no branch is fit to be an input ({why or 'it has none'}); see hep-datasets inspect"
        )
    return choice


def _reasons(schema: Schema, marked: list[str]) -> dict[str, str]:
    """Why each branch that is no input is none."""
    reasons = {}
    is_delphes = (
        "Event.ReadTime" in schema
    )  # its Event collection describes the generator's process
    for name, branch in schema.items():
        if branch.problem:
            reasons[name] = "not readable"
        elif branch.dtype == TEXT:
            reasons[name] = "text"
        elif branch.depth > 1 and not branch.inner:
            reasons[name] = "doubly jagged"
        elif not branch.depth and "/" not in name and (name in marked or _IDENTIFIER.search(name)):
            reasons[name] = "identifiers"
        elif (
            TRUTH.search(name) or _MORE_TRUTH.search(name) or (is_delphes and stem(name) == "Event")
        ):
            reasons[name] = "generator truth and weights"
        elif _BOOKKEEPING.search(name):
            reasons[name] = "bookkeeping"
    rest = by_collection(name for name in schema if name not in reasons)
    for collection, members in rest.items():
        flags = all(schema[name].dtype == "bool" and not schema[name].depth for name in members)
        if collection and flags and len(members) >= _MANY_FLAGS and len(rest) > 1:
            reasons |= dict.fromkeys(members, "trigger and filter flags")
    return reasons


def _first_events(
    location: Location, options: Options, branches: Schema, events: int
) -> dict[str, Array]:
    """The values of each flat branch, and the lengths of each list."""
    chunks = list(readers.read(location, options, branches, 0, events)) if branches else []
    return {
        name: np.concatenate(
            [np.diff(c[name].offsets[0]) if branch.depth else c[name].values for c in chunks]
        )
        for name, branch in branches.items()
    }


def _collections(lists: dict[str, Array]) -> list[Collection]:
    """Lists go together if their names and lengths agree, or if they stand alone and their lengths vary alike."""
    groups: dict[tuple[str, bytes], list[str]] = {}
    for collection, members in by_collection(lists).items():
        for name in members:
            alone = not collection and not (len(lists[name]) >= 20 and np.ptp(lists[name]))
            groups.setdefault((name if alone else collection, lists[name].tobytes()), []).append(
                name
            )
    found = []
    for members in groups.values():
        shared = os.path.commonprefix(members)  # noqa: RUF071
        name = shared if len(members) == 1 and "." not in shared else stem(shared)
        lengths = lists[members[0]]
        usual = max(1, int(np.quantile(lengths, 0.99, method="higher")))
        found.append(Collection(name.rstrip("._"), members, usual, int(lengths.max())))
    return found
