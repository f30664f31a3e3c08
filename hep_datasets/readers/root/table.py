"""ROOT files: TTree, TNtuple and RNTuple, through uproot."""

import collections
import contextlib
import math
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import uproot

from hep_datasets.columns.jagged import Chunk
from hep_datasets.readers.leaves import Fields, leaves, to_jagged
from hep_datasets.readers.root.file import RNTUPLE, chosen_tree, open_file, trees_in
from hep_datasets.readers.root.plain import NotPlainError, PlainBranch, plain_tree, read_plain
from hep_datasets.readers.table import Description, Options, Table
from hep_datasets.schema.branches import Branch
from hep_datasets.storage.stream import Stream


class _Leaf(NamedTuple):
    source: Any
    """A `TBranch`, or the name of an RNTuple's top-level field."""
    fields: Fields
    branch: Branch
    nbytes: int


class RootTable(Table):
    def __init__(self, stream: Stream, options: Options) -> None:
        super().__init__(stream, options)
        self.file = open_file(stream)
        self.name = chosen_tree(trees_in(self.file), options.tree)
        self.is_rntuple = self.file.classname_of(self.name) == RNTUPLE

    @cached_property
    def tree(self) -> Any:
        return self.file[self.name]

    @cached_property
    def _plain(self) -> tuple[int, dict[str, PlainBranch]] | None:
        folder, _, name = self.name.rpartition("/")
        try:
            return plain_tree((self.file[folder] if folder else self.file).key(name))
        except NotPlainError:
            return None

    @cached_property
    def _leaves(self) -> dict[str, _Leaf]:
        return dict(_fields(self.tree) if self.is_rntuple else _branches(self.tree))

    def describe(self) -> Description:
        if self._plain:
            entries, plain = self._plain
            kinds = {
                name: (Branch(b.dtype.name, int(bool(b.counter))), b.nbytes)
                for name, b in plain.items()
            }
            baskets = [branch.firsts for branch in plain.values()]
        else:
            entries = int(self.tree.num_entries)
            kinds = {name: (leaf.branch, leaf.nbytes) for name, leaf in self._leaves.items()}
            if self.is_rntuple:
                baskets = [
                    np.array([cluster.num_first_entry for cluster in self.tree.cluster_summaries])
                ]
            else:
                sources = [leaf.source for leaf in self._leaves.values() if not leaf.branch.problem]
                baskets = [
                    b.member("fBasketEntry")[: b.member("fWriteBasket") + 1] for b in sources
                ]
        distinct = {starts.tobytes(): starts for starts in baskets}.values()
        common = (
            set.intersection(*(set(starts.tolist()) for starts in distinct)) if baskets else set()
        )
        return Description(
            schema={name: branch for name, (branch, _) in kinds.items()},
            nbytes=[nbytes for _, nbytes in kinds.values()],
            clusters=sorted({0, entries} | {int(start) for start in common if start < entries}),
            divisible=not self.is_rntuple,
            tree=self.name,
            sum_weights=self._sum_weights(),
        )

    def _sum_weights(self) -> float | None:
        if self.name != "Runs" and "Runs" in trees_in(self.file):
            runs = self.file["Runs"]
            for name in ("genEventSumw", "genEventSumw_"):  # NanoAODv6 has the underscore
                if name in runs.keys():  # noqa: SIM118
                    return math.fsum(runs[name].array().to_list())
        return None

    def read(self, branches: Mapping[str, Branch], start: int, stop: int) -> Iterator[Chunk]:
        chunk = None
        if self._plain:
            with contextlib.suppress(NotPlainError):
                chunk = read_plain(self.file.file.source, self._plain[1], branches, start, stop)
        yield chunk or self._through_uproot(
            {name: self._leaves[name] for name in branches}, start, stop
        )

    def _through_uproot(self, wanted: dict[str, _Leaf], start: int, stop: int) -> Chunk:
        if self.is_rntuple:
            paths = {".".join([leaf.source, *leaf.fields]) for leaf in wanted.values()}
            whole = self.tree.arrays(
                filter_name=paths.__contains__, entry_start=start, entry_stop=stop
            ).layout
            return {
                name: to_jagged(whole, (leaf.source, *leaf.fields), leaf.branch)
                for name, leaf in wanted.items()
            }
        sources = {id(leaf.source): leaf.source for leaf in wanted.values()}
        layouts = {
            key: source.array(entry_start=start, entry_stop=stop).layout
            for key, source in sources.items()
        }
        return {
            name: to_jagged(layouts[id(leaf.source)], leaf.fields, leaf.branch)
            for name, leaf in wanted.items()
        }


def _branches(tree: Any) -> Iterator[tuple[str, _Leaf]]:
    """A branch keeps its own name, less array sizes. Only where that is ambiguous do its parents go in front."""
    ends = [
        (path, branch) for path, branch in tree.iteritems(recursive=True) if not branch.branches
    ]
    short = [re.sub(r"(\[\w+\])+$", "", branch.name) for _, branch in ends]
    uses, seen = collections.Counter(short), collections.Counter[str]()
    for (path, source), own in zip(ends, short, strict=True):
        name = own
        if uses[own] > 1:
            for parent in reversed(path.split("/")[:-1]):
                name = (
                    name
                    if name.startswith(f"{parent.rstrip('.')}.")
                    else f"{parent.rstrip('.')}.{name}"
                )
        seen[name] += 1
        if seen[name] > 1:
            name = f"{name};{seen[name]}"  # ROOT allows two branches of one name, and itself reads the first
        found = _contents(source, int(tree.num_entries))
        for fields, branch in found:
            nbytes = _nbytes(source) // len(found)
            yield (
                ".".join([name.rstrip(".") if fields else name, *fields]),
                _Leaf(source, fields, branch, nbytes),
            )


def _nbytes(source: Any) -> int:
    """With the baskets that a tree keeps inside itself, which its own total leaves out."""
    return int(source.member("fTotBytes")) + sum(
        len(basket.data) for basket in source.embedded_baskets
    )


def _contents(source: Any, entries: int) -> list[tuple[Fields, Branch]]:
    if source.name.rpartition(".")[2] == "fBits":
        return [((), Branch(problem="holds ROOT's own bookkeeping"))]
    if source.num_entries != entries:
        return [((), Branch(problem=f"has {source.num_entries} entries in a tree of {entries}"))]
    try:
        kind = source.interpretation.awkward_form(source.file).type
    except (
        uproot.interpretation.identify.UnknownInterpretation,
        uproot.interpretation.objects.CannotBeAwkward,
    ):
        return [((), Branch(problem="is of a class that uproot cannot read"))]
    return list(leaves(kind))


def _fields(ntuple: Any) -> Iterator[tuple[str, _Leaf]]:
    """NanoAOD's anonymous collections are left out where projected fields show the same data."""
    records = ntuple.field_records
    projected = {record.source_field_id for record in records}
    hidden = {
        record.field_name
        for index, record in enumerate(records)
        if record.parent_field_id == index
        and index in projected
        and re.fullmatch(r"_collection\d+", record.field_name)
    }
    shown = {
        record.field_name for index, record in enumerate(records) if record.parent_field_id == index
    }
    found = [
        (fields, branch)
        for fields, branch in leaves(ntuple.to_akform()[0].type)
        if fields
        and not (fields[0] in hidden and {fields[-1], fields[-1].replace(".", "_")} & shown)
    ]
    sizes = _field_sizes(ntuple)
    siblings = collections.Counter(fields[0] for fields, _ in found)
    for (top, *fields), branch in found:
        yield (
            ".".join([top, *fields]),
            _Leaf(top, tuple(fields), branch, sizes[top] // siblings[top]),
        )


def _field_sizes(ntuple: Any) -> collections.Counter[str]:
    """Decompressed bytes under each top-level field, counting what it projects."""
    columns = ntuple.column_records
    nbytes = collections.Counter[int]()
    for cluster in ntuple.page_link_list:
        for index, column in enumerate(cluster):
            nbytes[index] += (
                sum(page.num_elements for page in column.pages) * columns[index].nbits // 8
            )
    owners = [(column.field_id, index) for index, column in enumerate(columns)]
    owners += [(alias.field_id, alias.physical_id) for alias in ntuple.alias_column_records]
    sizes = collections.Counter[str]()
    for field, index in owners:
        top = field
        while ntuple.field_records[top].parent_field_id != top:
            top = ntuple.field_records[top].parent_field_id
        sizes[ntuple.field_records[top].field_name] += nbytes[index]
    return sizes


TABLE = RootTable
