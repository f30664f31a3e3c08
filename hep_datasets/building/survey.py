"""Reading every input's metadata, and dividing the entries into pieces of work."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hep_datasets import readers
from hep_datasets.basics import limits
from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error, UnreadableError, located
from hep_datasets.basics.messages import listing
from hep_datasets.building.request import Inputs
from hep_datasets.building.tasks import Task, digest
from hep_datasets.columns.jagged import Chunk, take_events
from hep_datasets.planning.plan import Plan, make_plan
from hep_datasets.planning.schemas import source_names
from hep_datasets.readers.table import Description, Options
from hep_datasets.recipe.files import InputFile
from hep_datasets.schema.branches import Branch, Schema
from hep_datasets.schema.collections import sibling

CHUNK_BYTES = 24_000_000
_LARGEST_READ = 128_000_000


@dataclass
class Described:
    """A description, or why there is none, for each file."""

    files: list[Description | str]


@dataclass(frozen=True)
class Describe(Task[Described]):
    files: tuple[tuple[InputFile, Options], ...]
    skip_bad: bool
    result_type = Described

    @classmethod
    def all(cls, inputs: Inputs) -> list["Describe"]:
        files = [(file, inputs.options(file)) for file in inputs.files]
        step = min(max(1, len(files) // 64), 32)
        skip_bad = inputs.recipe.on_bad_file == "skip"
        return [
            cls(tuple(files[start : start + step]), skip_bad)
            for start in range(0, len(files), step)
        ]

    @property
    def name(self) -> str:
        return f"describe-{digest(self.files)}"

    @property
    def events(self) -> int:
        return len(self.files)

    def run(self, work: Path) -> Described:
        found: list[Description | str] = []
        for file, options in self.files:
            try:
                found.append(readers.describe(file.location, options))
            except UnreadableError as error:
                if not self.skip_bad:
                    raise
                found.append(str(error))
        return Described(found)


@dataclass(frozen=True)
class Piece:
    """Entries of one file. Each pair of neighbouring `cuts` is read at once, and scanned `step` at a time."""

    file: InputFile
    options: Options
    branches: dict[str, tuple[str, Branch]]
    """By the recipe's name: the name and type in this file."""
    cuts: tuple[int, ...]
    step: int
    event_bytes: float

    @property
    def events(self) -> int:
        return self.cuts[-1] - self.cuts[0]

    def chunks(self) -> Iterator[tuple[Chunk, Array]]:
        """Columns under the recipe's names, and their entry numbers."""
        for start, stop in itertools.pairwise(self.cuts):
            position = start
            for chunk in readers.read(
                self.file.location, self.options, dict(self.branches.values()), start, stop
            ):
                renamed = {name: chunk[source] for name, (source, _) in self.branches.items()}
                events = len(next(iter(renamed.values())))
                bounds = (
                    np.linspace(0, events, max(1, round(events / self.step)) + 1)
                    .astype(int)
                    .tolist()
                )
                for first, last in itertools.pairwise(bounds):
                    part = renamed if len(bounds) == 2 else take_events(renamed, slice(first, last))
                    yield part, np.arange(position + first, position + last)
                position += events


class Survey:
    """What the metadata says of all the inputs, and which entries of each are to be read."""

    def __init__(self, inputs: Inputs, results: Iterable[Described]) -> None:
        self.inputs = inputs
        self.described: dict[int, Description] = {}
        self.skipped: dict[int, str] = {}
        schemas: dict[tuple[tuple[str, Branch], ...], Schema] = {}
        for file, found in zip(
            inputs.files, (item for result in results for item in result.files), strict=True
        ):
            if isinstance(found, str):
                self.skip(file, found)
                continue
            if found.entries >= limits.ENTRIES_PER_FILE:
                raise Error(
                    f"{file.location}: a file may have at most {limits.ENTRIES_PER_FILE:,} entries"
                )
            # Thousands of files share a handful of schemas.
            schema = schemas.setdefault(tuple(found.schema.items()), found.schema)
            self.described[file.index] = replace(
                found, schema=schema, nbytes=np.array(found.nbytes)
            )  # type: ignore[arg-type]
        self.ranges = self._ranges()

    def skip(self, file: InputFile, reason: str) -> None:
        sample = self.inputs.recipe.samples[file.sample]
        if key := "sum_weights" if sample.sum_weights else "entries" if sample.entries else None:
            raise Error(
                f"{reason}. It cannot be skipped, because {sample.key}{key} counts on all the sample's files."
            )
        self.skipped[file.index] = reason
        self.described.pop(file.index, None)

    @property
    def readable(self) -> list[tuple[InputFile, Description]]:
        return [
            (self.inputs.files[index], description) for index, description in self.described.items()
        ]

    def _ranges(self) -> dict[int, range]:
        ranges = {}
        passed = [0] * len(self.inputs.recipe.samples)
        for file, description in self.readable:
            start, stop = self.inputs.recipe.samples[file.sample].entries or (0, None)
            before = passed[file.sample]
            ranges[file.index] = range(description.entries)[
                max(0, start - before) : stop and max(0, stop - before)
            ]
            passed[file.sample] += description.entries
        total, most = sum(map(len, ranges.values())), self.inputs.max_events
        if not most or most >= total:
            return ranges
        # Every file gives its share. A sample or split that is too small for one takes an event from the largest.
        ends = [
            0,
            *(-(-end * most // total) for end in itertools.accumulate(map(len, ranges.values()))),
        ]
        shares = {index: ends[i + 1] - ends[i] for i, index in enumerate(ranges)}
        parts: dict[tuple[int, str | None], list[int]] = collections.defaultdict(list)
        for file, _ in self.readable:
            parts[file.sample, file.split] += [file.index] * bool(ranges[file.index])
        for part in filter(None, parts.values()):
            largest = max(parts.values(), key=lambda own: sum(map(shares.__getitem__, own)))
            if not any(map(shares.__getitem__, part)) and sum(map(shares.__getitem__, largest)) > 1:
                shares[max(largest, key=shares.__getitem__)] -= 1
                shares[part[0]] = 1
        return {index: whole[: shares[index]] for index, whole in ranges.items()}

    def plan(self) -> Plan:
        """Files without entries have no say in the schema, because they often lack branches."""
        if not any(self.ranges[index] for index in self.described):
            empty = [
                f"{file.location} has {found.entries:,} entries" for file, found in self.readable
            ]
            raise Error(f"no events to read: {listing([*self.skipped.values(), *empty])}")
        return make_plan(
            self.inputs.recipe,
            [pair for pair in self.readable if pair[1].entries],
            self.inputs.frozen,
        )

    def pieces(self, plan: Plan, chunk_bytes: int | None = None) -> list[Piece]:
        """One for each file that has entries to read."""
        pieces = []
        wanted: dict[tuple[int, int], tuple[dict[str, tuple[str, Branch]], list[int]]] = {}
        for file, description in self.readable:
            if not (entries := self.ranges[file.index]):
                continue
            if (key := (file.sample, id(description.schema))) not in wanted:
                with located(file.location):
                    branches = _branches(
                        plan, description.schema, self.inputs.recipe.samples[file.sample].rename
                    )
                sources = {source for source, _ in branches.values()}
                wanted[key] = (
                    branches,
                    [i for i, name in enumerate(description.schema) if name in sources],
                )
            branches, members = wanted[key]
            stored = float(np.take(description.nbytes, members).sum()) / description.entries
            event_bytes = stored + 4 * len(plan.features) + 60
            step = max(1, int((chunk_bytes or CHUNK_BYTES) / event_bytes))
            cuts = _cuts(description, entries, step, max(step, int(_LARGEST_READ / event_bytes)))
            options = replace(self.inputs.options(file), seeks=tuple(description.seeks))
            pieces.append(Piece(file, options, branches, cuts, step, event_bytes))
        return pieces


def _branches(plan: Plan, schema: Schema, rename: dict[str, str]) -> dict[str, tuple[str, Branch]]:
    """The plan's branches that a file has, and for each list that it lacks, one that has the same lengths."""
    usable = {
        name: (old, schema[old])
        for name, old in source_names(schema, rename).items()
        if not schema[old].problem
    }
    lists = [name for name, (_, branch) in usable.items() if branch.depth]
    names = [
        name if name in usable else branch.depth and sibling(name, lists)
        for name, branch in plan.branches.items()
    ]
    found = {name: usable[name] for name in names if isinstance(name, str)}
    if not usable:
        raise Error("none of its branches can be read")
    return found or dict([next(iter(usable.items()))])


def _cuts(description: Description, entries: range, step: int, most: int) -> tuple[int, ...]:
    """Whole clusters, joined up to `step` entries. A huge one is divided where the format allows."""
    inside: Sequence[int] = [
        start for start in description.clusters if entries.start < start < entries.stop
    ]
    cuts, previous = [entries.start], entries.start
    for end in (*inside, entries.stop):
        if end - cuts[-1] > step and previous > cuts[-1]:
            cuts.append(previous)
        if description.divisible and end - cuts[-1] > most:
            cuts.extend(range(cuts[-1] + step, end, step))
        previous = end
    return (*cuts, entries.stop)
