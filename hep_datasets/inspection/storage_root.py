"""The storage of an RNTuple, with the figures that ROOT prints, and of a TTree."""

import collections
import itertools
from typing import Any

import numpy as np

from hep_datasets.inspection.storage import Cluster, Size, Storage, StoredColumn
from hep_datasets.readers.root.file import RNTUPLE, open_file
from hep_datasets.storage.stream import Stream

_SPLITTABLE = "Int16 UInt16 Int32 UInt32 Int64 UInt64 Real16 Real32 Real64 Index32 Index64".split()
_TYPES = [
    *"Bit Byte Char Int8 UInt8".split(),
    *_SPLITTABLE,
    "Switch",
    *(f"Split{name}" for name in _SPLITTABLE),
]
_TYPES += ["Real32Trunc", "Real32Quant"]
"""By their number in the RNTuple specification."""
_IN_MEMORY = {"Bit": 1, "Index32": 8, "Real16": 4, "Real32Trunc": 4, "Real32Quant": 4, "Switch": 16}
"""ROOT's ratios compare with an element's bytes in memory, which for these is not its width on storage."""
_ZERO_PAGE = 1 << 16


def root_storage(stream: Stream, name: str) -> Storage:
    file = open_file(stream)
    return _rntuple(file[name], name) if file.classname_of(name) == RNTUPLE else _ttree(file, name)


def _rntuple(ntuple: Any, name: str) -> Storage:
    records = ntuple.column_records
    widths = [_IN_MEMORY.get(_TYPES[r.type].removeprefix("Split"), r.nbits // 8) for r in records]
    sizes: list[list[Size]] = [[] for _ in records]
    elements, settings, clusters = [0] * len(records), dict[str, None](), []
    for summary, listed in zip(ntuple.cluster_summaries, ntuple.page_link_list, strict=True):
        own = []
        for index, record in enumerate(records):
            zeros = _elements_before(ntuple.field_records, record, summary)
            pages, count, stored = (
                -(-zeros * widths[index] // _ZERO_PAGE),
                zeros,
                -(-zeros * record.nbits // 8),
            )
            if index < len(listed) and not listed[index].suppressed:
                pages += len(listed[index].pages)
                count += sum(page.num_elements for page in listed[index].pages)
                stored += sum(page.locator.num_bytes for page in listed[index].pages)
                settings[str(listed[index].compression_settings)] = None
            own.append(Size(pages, stored, count * widths[index]))
            sizes[index].append(own[-1])
            elements[index] += count
        clusters.append(Cluster(summary.num_entries, Size.total(own)))
    columns, seen = [], collections.Counter[tuple[int, int]]()
    for index, record in enumerate(records):
        path, owner = (
            _field_path(ntuple.field_records, record.field_id),
            (record.field_id, record.repr_idx),
        )
        total = Size.total(sizes[index])
        columns.append(
            StoredColumn(path, _TYPES[record.type], elements[index], total, index, seen[owner])
        )
        seen[owner] += 1
    page_lists = sum(
        group.page_list_link.locator.num_bytes for group in ntuple.footer.cluster_group_records
    )
    return Storage(
        name=name,
        format="RNTuple",
        terms="",
        compression=", ".join(settings) or "none",
        entries=int(ntuple.num_entries),
        fields=len(ntuple.field_records) + 1,  # ROOT counts the nameless field at the top
        size=Size.total(cluster.size for cluster in clusters),
        clusters=clusters,
        columns=sorted(columns, key=lambda column: (column.name, column.index)),
        header=int(ntuple.member("fNBytesHeader")),
        footer=int(ntuple.member("fNBytesFooter")) + page_lists,
        alias_columns=len(ntuple.alias_column_records),
    )


def _elements_before(fields: list[Any], column: Any, cluster: Any) -> int:
    """A column that was added while writing lacks its first elements. ROOT counts them as pages of zeros."""
    if column.first_element_index <= 0:
        return 0
    index, per_entry = column.field_id, max(1, fields[column.field_id].repetition)
    while index != (index := fields[index].parent_field_id):
        per_entry *= max(1, fields[index].repetition)
    lacking = column.first_element_index - cluster.num_first_entry * per_entry
    return int(min(max(lacking, 0), cluster.num_entries * per_entry))


def _field_path(fields: list[Any], index: int) -> str:
    own, parent = fields[index].field_name, fields[index].parent_field_id
    return str(own) if parent == index else f"{_field_path(fields, parent)}.{own}"


def _ttree(file: Any, name: str) -> Storage:
    """A cluster ends wherever every branch ends a basket."""
    tree = file[name]
    entries, branches = int(tree.num_entries), list(tree.itervalues(recursive=True))
    columns, firsts, stored = list[StoredColumn](), [], []
    for branch in branches:
        baskets = int(branch.member("fWriteBasket"))
        if branch.branches and not baskets:
            continue
        size = Size(baskets, int(branch.member("fZipBytes")), int(branch.member("fTotBytes")))
        columns.append(
            StoredColumn(branch.name, branch.typename, int(branch.num_entries), size, len(columns))
        )
        if baskets:
            firsts.append(np.asarray(branch.member("fBasketEntry")[:baskets], np.int64))
            stored.append(np.asarray(branch.member("fBasketBytes")[:baskets], np.int64))
    common = set.intersection(*(set(own.tolist()) for own in firsts)) if firsts else set()
    edges = sorted({0, entries} | {first for first in common if first < entries})
    owners = np.searchsorted(edges[1:-1], np.concatenate([*firsts, []]), side="right")
    pages, nbytes = (
        np.bincount(owners, weights, len(edges))
        for weights in (None, np.concatenate([*stored, []]))
    )
    # A tree that was saved with its last baskets still open holds them in its own record.
    inside = sum(len(branch.embedded_baskets) for branch in branches if branch.num_entries)
    folder, _, own_name = name.rpartition("/")
    return Storage(
        name=name,
        format="TTree",
        terms="a page is a basket, and an element an entry"
        + f"; {inside:,} more baskets are in the header" * bool(inside),
        compression=", ".join(dict.fromkeys(str(branch.member("fCompress")) for branch in branches))
        or "none",
        entries=entries,
        fields=len(branches),
        size=Size.total(column.size for column in columns),
        clusters=[
            Cluster(stop - start, Size(int(pages[index]), int(nbytes[index]), None))
            for index, (start, stop) in enumerate(itertools.pairwise(edges))
        ],
        columns=columns,
        header=int((file[folder] if folder else file).key(own_name).fNbytes),
    )
