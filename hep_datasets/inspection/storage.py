"""One view of how any file is stored.

It uses RNTuple's words: columns are cut into pages, and pages are grouped into clusters.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class PageTotals:
    """How many pages, and their bytes. A size is None where the metadata does not give it."""

    pages: int
    stored: int | None
    uncompressed: int | None

    @classmethod
    def sum_of(cls, parts: Iterable["PageTotals"]) -> "PageTotals":
        parts = list(parts)
        pages = sum(part.pages for part in parts)
        stored = _sum_if_all_known(part.stored for part in parts)
        uncompressed = _sum_if_all_known(part.uncompressed for part in parts)
        return cls(pages, stored, uncompressed)

    @property
    def compression_ratio(self) -> float | None:
        if not self.stored or self.uncompressed is None:
            return None
        return self.uncompressed / self.stored


def _sum_if_all_known(sizes: Iterable[int | None]) -> int | None:
    total = 0
    for size in sizes:
        if size is None:
            return None
        total += size
    return total


@dataclass(frozen=True)
class StoredCluster:
    """Consecutive entries, whose pages hold no other entries."""

    entries: int
    totals: PageTotals


@dataclass(frozen=True)
class StoredColumn:
    """The values of one type that a field has, such as a list's items or its offsets."""

    name: str
    type: str
    elements: int
    totals: PageTotals
    id: int
    """Its position among all columns of the file."""
    index: int = 0
    """Its position among the columns of its field."""


@dataclass(frozen=True)
class StorageReport:
    """How one file, or one dataset, is stored."""

    name: str
    format: str
    terms: str
    """What a cluster and a page are in this format."""
    compression: str
    entries: int
    fields: int
    totals: PageTotals
    clusters: list[StoredCluster]
    columns: list[StoredColumn]
    header_bytes: int = 0
    footer_bytes: int = 0
    alias_columns: int = 0
    shards: list["StorageReport"] = field(default_factory=list)

    @property
    def metadata_per_data(self) -> float | None:
        if not self.totals.stored:
            return None
        return (self.header_bytes + self.footer_bytes) / self.totals.stored


def compression_text(settings: Iterable[object]) -> str:
    """The distinct settings in their order, or "none" if there are no pages to have any."""
    distinct_settings = dict.fromkeys(str(setting) for setting in settings)
    return ", ".join(distinct_settings) or "none"


def combined_report(name: str, shards: list[StorageReport]) -> StorageReport:
    """A dataset's shards, which have the same columns, as if they were one file."""
    clusters = []
    for shard in shards:
        clusters += shard.clusters

    columns = []
    columns_by_shard = [shard.columns for shard in shards]
    for parts in zip(*columns_by_shard, strict=False):
        elements = sum(part.elements for part in parts)
        totals = PageTotals.sum_of(part.totals for part in parts)
        columns.append(replace(parts[0], elements=elements, totals=totals))

    return replace(
        shards[0],
        name=name,
        entries=sum(shard.entries for shard in shards),
        totals=PageTotals.sum_of(shard.totals for shard in shards),
        clusters=clusters,
        columns=columns,
        header_bytes=sum(shard.header_bytes for shard in shards),
        footer_bytes=sum(shard.footer_bytes for shard in shards),
        shards=shards,
    )
