"""The storage of an RNTuple, with the figures that ROOT prints.

`ntuple` is uproot's RNTuple. The records of fields, columns and clusters are uproot's too, and
follow the RNTuple specification.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from hep_datasets.inspection.storage import (
    PageTotals,
    StorageReport,
    StoredCluster,
    StoredColumn,
    compression_text,
)

_COLUMN_TYPES = """
    Bit Byte Char Int8 UInt8
    Int16 UInt16 Int32 UInt32 Int64 UInt64 Real16 Real32 Real64 Index32 Index64 Switch
    SplitInt16 SplitUInt16 SplitInt32 SplitUInt32 SplitInt64 SplitUInt64
    SplitReal16 SplitReal32 SplitReal64 SplitIndex32 SplitIndex64
    Real32Trunc Real32Quant
""".split()
"""By their number in the RNTuple specification."""
_BYTES_IN_MEMORY = {
    "Bit": 1,
    "Index32": 8,
    "Real16": 4,
    "Real32Trunc": 4,
    "Real32Quant": 4,
    "Switch": 16,
}
"""ROOT's ratios use an element's size in memory, which for these is not its width on storage."""
_ZERO_PAGE_BYTES = 1 << 16
_BITS_PER_BYTE = 8


@dataclass(frozen=True)
class _ColumnPart:
    """What one column has in one cluster."""

    elements: int
    totals: PageTotals


def rntuple_storage(ntuple: Any, name: str) -> StorageReport:
    """Reads only the header, the footer and the page lists."""
    clusters = []
    parts_by_cluster = []
    for summary, page_lists in zip(ntuple.cluster_summaries, ntuple.page_link_list, strict=True):
        parts = _column_parts(ntuple, summary, page_lists)
        parts_by_cluster.append(parts)
        totals = PageTotals.sum_of(part.totals for part in parts)
        clusters.append(StoredCluster(summary.num_entries, totals))

    return StorageReport(
        name=name,
        format="RNTuple",
        terms="",
        compression=_compression(ntuple),
        entries=int(ntuple.num_entries),
        fields=len(ntuple.field_records) + 1,  # ROOT counts the nameless field at the top
        totals=PageTotals.sum_of(cluster.totals for cluster in clusters),
        clusters=clusters,
        columns=_columns(ntuple, parts_by_cluster),
        header_bytes=int(ntuple.member("fNBytesHeader")),
        footer_bytes=_footer_bytes(ntuple),
        alias_columns=len(ntuple.alias_column_records),
    )


def _column_parts(ntuple: Any, cluster: Any, page_lists: Any) -> list[_ColumnPart]:
    """What each column has in a cluster. `page_lists` lacks the columns that were added later."""
    fields = ntuple.field_records
    parts = []
    for column_id, column in enumerate(ntuple.column_records):
        pages = []
        if column_id < len(page_lists) and not page_lists[column_id].suppressed:
            pages = page_lists[column_id].pages
        zeros = _missing_elements(fields, column, cluster)
        parts.append(_column_part(column, pages, zeros))
    return parts


def _column_part(column: Any, pages: Any, zeros: int) -> _ColumnPart:
    """ROOT counts the `zeros` that stand for missing elements as pages, though none is stored."""
    element_bytes = _element_bytes_in_memory(column)
    zero_pages = _divide_rounding_up(zeros * element_bytes, _ZERO_PAGE_BYTES)
    zero_bytes = _divide_rounding_up(zeros * column.nbits, _BITS_PER_BYTE)
    elements = zeros + sum(page.num_elements for page in pages)
    totals = PageTotals(
        pages=zero_pages + len(pages),
        stored=zero_bytes + sum(page.locator.num_bytes for page in pages),
        uncompressed=elements * element_bytes,
    )
    return _ColumnPart(elements, totals)


def _divide_rounding_up(dividend: int, divisor: int) -> int:
    return (dividend + divisor - 1) // divisor


def _element_bytes_in_memory(column: Any) -> int:
    unsplit_type = _COLUMN_TYPES[column.type].removeprefix("Split")
    bytes_on_storage: int = column.nbits // _BITS_PER_BYTE
    return _BYTES_IN_MEMORY.get(unsplit_type, bytes_on_storage)


def _missing_elements(fields: list[Any], column: Any, cluster: Any) -> int:
    """A column that was added while writing lacks its first elements. These are the cluster's."""
    if column.first_element_index <= 0:
        return 0
    elements_per_entry = 1
    for field in _lineage(fields, column.field_id):
        elements_per_entry *= max(1, field.repetition)
    in_earlier_clusters = cluster.num_first_entry * elements_per_entry
    in_this_cluster = cluster.num_entries * elements_per_entry
    still_missing = max(column.first_element_index - in_earlier_clusters, 0)
    return int(min(still_missing, in_this_cluster))


def _lineage(fields: list[Any], field_id: int) -> list[Any]:
    """The fields from a top-level one, which is its own parent, down to this one."""
    field = fields[field_id]
    if field.parent_field_id == field_id:
        return [field]
    return [*_lineage(fields, field.parent_field_id), field]


def _columns(ntuple: Any, parts_by_cluster: list[list[_ColumnPart]]) -> list[StoredColumn]:
    """By name, as ROOT lists them."""
    fields = ntuple.field_records
    columns = []
    columns_so_far: Counter[tuple[int, int]] = Counter()
    for column_id, record in enumerate(ntuple.column_records):
        parts = [cluster_parts[column_id] for cluster_parts in parts_by_cluster]
        path = [str(field.field_name) for field in _lineage(fields, record.field_id)]
        # A field may be stored in several representations, and each numbers its own columns.
        representation = (record.field_id, record.repr_idx)
        column = StoredColumn(
            name=".".join(path),
            type=_COLUMN_TYPES[record.type],
            elements=sum(part.elements for part in parts),
            totals=PageTotals.sum_of(part.totals for part in parts),
            id=column_id,
            index=columns_so_far[representation],
        )
        columns.append(column)
        columns_so_far[representation] += 1
    return sorted(columns, key=lambda column: (column.name, column.index))


def _compression(ntuple: Any) -> str:
    settings = []
    for page_lists in ntuple.page_link_list:
        for page_list in page_lists:
            if not page_list.suppressed:
                settings.append(page_list.compression_settings)
    return compression_text(settings)


def _footer_bytes(ntuple: Any) -> int:
    """ROOT adds the page lists to the footer."""
    nbytes = int(ntuple.member("fNBytesFooter"))
    for cluster_group in ntuple.footer.cluster_group_records:
        nbytes += cluster_group.page_list_link.locator.num_bytes
    return nbytes
