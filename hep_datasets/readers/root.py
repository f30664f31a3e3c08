"""ROOT files: TTree, TNtuple and RNTuple, through uproot."""

import collections
import math
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import uproot

from hep_datasets.jagged import Chunk
from hep_datasets.messages import listing
from hep_datasets.readers.leaves import Fields, leaves, to_jagged
from hep_datasets.readers.location import Location
from hep_datasets.readers.table import Branch, Description, Options, Table
from tfds_adapters.errors import Error, suggestion

_RNTUPLE = "ROOT::RNTuple"
_TREES = ("TTree", "TNtuple", "TNtupleD", _RNTUPLE)


class _Leaf(NamedTuple):
    source: Any
    """A `TBranch`, or the name of an RNTuple's top-level field."""
    fields: Fields
    branch: Branch
    nbytes: int


def open_file(location: Location) -> Any:
    uproot.ZLIB.library = "deflate"  # libdeflate, which is about twice as fast as zlib
    if location.size < 100:
        raise Error(f"truncated, or not a ROOT file: it has {location.size} bytes")
    # Given as a dict, a path may have a colon in it.
    file = uproot.open(
        {location.path: None}, array_cache=None, handler=uproot.MultithreadedFileSource, use_threads=False
    )
    if file.file.fEND > location.size:
        file.close()
        raise Error(f"truncated: it has {location.size:,} bytes, and its header says {file.file.fEND:,}")
    return file


def trees_in(file: Any) -> list[str]:
    """Without cycle numbers, so that a name opens the highest cycle."""
    return [name for name, kind in file.classnames(cycle=False).items() if kind in _TREES]


def _chosen(trees: list[str], wanted: str | None) -> str:
    if not trees:
        raise Error("it holds no tree: no TTree, TNtuple or RNTuple")
    if wanted is None:
        if len(trees) > 1 and "Events" not in trees:
            raise Error(f"it holds several trees, so name one with tree or --tree: {listing(trees, 30)}")
        return trees[0] if len(trees) == 1 else "Events"
    if wanted.lstrip("/") not in trees:
        raise Error(f"no tree {wanted!r}; it has {listing(trees, 30)}.{suggestion(wanted, trees)}")
    return wanted.lstrip("/")


class RootTable(Table):
    def __init__(self, location: Location, options: Options) -> None:
        super().__init__(location, options)
        self.file = open_file(location)
        try:
            self.name = _chosen(trees_in(self.file), options.tree)
            self.tree = self.file[self.name]
        except BaseException:
            self.close()
            raise
        self.is_rntuple = self.file.classname_of(self.name) == _RNTUPLE

    def close(self) -> None:
        self.file.close()

    @cached_property
    def _leaves(self) -> dict[str, _Leaf]:
        return dict(_fields(self.tree) if self.is_rntuple else _branches(self.tree))

    def describe(self) -> Description:
        entries = int(self.tree.num_entries)
        if self.is_rntuple:
            starts = {cluster.num_first_entry for cluster in self.tree.cluster_summaries}
        else:
            baskets = [_basket_starts(leaf.source) for leaf in self._leaves.values() if not leaf.branch.problem]
            starts = set.intersection(*baskets) if baskets else set()
        return Description(
            schema={name: leaf.branch for name, leaf in self._leaves.items()},
            nbytes=[leaf.nbytes for leaf in self._leaves.values()],
            clusters=sorted({0, entries} | {int(start) for start in starts if start < entries}),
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
        wanted = {name: self._leaves[name] for name in branches}
        if self.is_rntuple:
            paths = {".".join([leaf.source, *leaf.fields]) for leaf in wanted.values()}
            whole = self.tree.arrays(filter_name=paths.__contains__, entry_start=start, entry_stop=stop).layout
            yield {name: to_jagged(whole, (leaf.source, *leaf.fields), leaf.branch) for name, leaf in wanted.items()}
            return
        layouts: dict[int, Any] = {}
        for leaf in wanted.values():
            if id(leaf.source) not in layouts:
                layouts[id(leaf.source)] = leaf.source.array(entry_start=start, entry_stop=stop).layout
        yield {name: to_jagged(layouts[id(leaf.source)], leaf.fields, leaf.branch) for name, leaf in wanted.items()}


def _basket_starts(branch: Any) -> set[int]:
    return set(branch.member("fBasketEntry")[: branch.member("fWriteBasket") + 1].tolist())


def _branches(tree: Any) -> Iterator[tuple[str, _Leaf]]:
    """A branch keeps its own name, less array sizes. Only where that is ambiguous do its parents go in front."""
    ends = [(path, branch) for path, branch in tree.iteritems(recursive=True) if not branch.branches]
    short = [re.sub(r"(\[\w+\])+$", "", branch.name) for _, branch in ends]
    uses, seen = collections.Counter(short), collections.Counter[str]()
    for (path, source), own in zip(ends, short, strict=True):
        name = own
        if uses[own] > 1:
            for parent in reversed(path.split("/")[:-1]):
                name = name if name.startswith(f"{parent.rstrip('.')}.") else f"{parent.rstrip('.')}.{name}"
        seen[name] += 1
        if seen[name] > 1:
            name = f"{name};{seen[name]}"  # ROOT allows two branches of one name, and itself reads the first
        found = _contents(source, int(tree.num_entries))
        for fields, branch in found:
            nbytes = int(source.member("fTotBytes")) // len(found)
            yield ".".join([name.rstrip(".") if fields else name, *fields]), _Leaf(source, fields, branch, nbytes)


def _contents(source: Any, entries: int) -> list[tuple[Fields, Branch]]:
    if source.name.rpartition(".")[2] == "fBits":
        return [((), Branch(problem="holds ROOT's own bookkeeping"))]
    if source.num_entries != entries:
        return [((), Branch(problem=f"has {source.num_entries} entries in a tree of {entries}"))]
    try:
        kind = source.interpretation.awkward_form(source.file).type
    except (uproot.interpretation.identify.UnknownInterpretation, uproot.interpretation.objects.CannotBeAwkward):
        return [((), Branch(problem="is of a class that uproot cannot read"))]
    return list(leaves(kind))


def _fields(ntuple: Any) -> Iterator[tuple[str, _Leaf]]:
    """NanoAOD's anonymous collections are left out where projected fields show the same data."""
    records = ntuple.field_records
    projected = {record.source_field_id for record in records}
    hidden = {
        record.field_name
        for index, record in enumerate(records)
        if record.parent_field_id == index and index in projected and re.fullmatch(r"_collection\d+", record.field_name)
    }
    shown = {record.field_name for index, record in enumerate(records) if record.parent_field_id == index}
    found = [
        (fields, branch)
        for fields, branch in leaves(ntuple.to_akform()[0].type)
        if fields and not (fields[0] in hidden and {fields[-1], fields[-1].replace(".", "_")} & shown)
    ]
    sizes = _field_sizes(ntuple)
    siblings = collections.Counter(fields[0] for fields, _ in found)
    for (top, *fields), branch in found:
        yield ".".join([top, *fields]), _Leaf(top, tuple(fields), branch, sizes[top] // siblings[top])


def _field_sizes(ntuple: Any) -> collections.Counter[str]:
    """Decompressed bytes under each top-level field, counting what it projects."""
    columns = ntuple.column_records
    nbytes = collections.Counter[int]()
    for cluster in ntuple.page_link_list:
        for index, column in enumerate(cluster):
            nbytes[index] += sum(page.num_elements for page in column.pages) * columns[index].nbits // 8
    owners = [(column.field_id, index) for index, column in enumerate(columns)]
    owners += [(alias.field_id, alias.physical_id) for alias in ntuple.alias_column_records]
    sizes = collections.Counter[str]()
    for field, index in owners:
        top = field
        while ntuple.field_records[top].parent_field_id != top:
            top = ntuple.field_records[top].parent_field_id
        sizes[ntuple.field_records[top].field_name] += nbytes[index]
    return sizes
