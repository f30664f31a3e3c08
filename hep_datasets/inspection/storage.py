"""One view of how any file is stored, in RNTuple's words: columns, cut into pages, grouped into clusters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hep_datasets.basics.messages import printable, table


@dataclass(frozen=True)
class Size:
    """Of some pages. A size is None where the metadata does not give it."""

    pages: int
    stored: int | None
    uncompressed: int | None

    @classmethod
    def total(cls, sizes: Iterable["Size"]) -> "Size":
        sizes = list(sizes)
        stored, plain = (
            _sum([getattr(size, key) for size in sizes]) for key in ("stored", "uncompressed")
        )
        return cls(sum(size.pages for size in sizes), stored, plain)

    def figures(self) -> dict[str, Any]:
        ratio = (
            self.uncompressed / self.stored
            if self.stored and self.uncompressed is not None
            else None
        )
        return {"pages": self.pages, "bytes_on_storage": self.stored, "compression_ratio": ratio}


@dataclass(frozen=True)
class Cluster:
    entries: int
    size: Size


@dataclass(frozen=True)
class StoredColumn:
    name: str
    type: str
    elements: int
    size: Size
    id: int
    index: int = 0
    """Among the columns of its field."""

    def figures(self) -> dict[str, Any]:
        pages, stored = max(1, self.size.pages), self.size.stored
        return {
            **{key: getattr(self, key) for key in ("name", "index", "id", "type", "elements")},
            "elements_per_page": self.elements // pages,
            "bytes_per_page": stored and stored // pages,
            **self.size.figures(),
        }


@dataclass(frozen=True)
class Storage:
    name: str
    format: str
    terms: str
    """What a cluster and a page are in this format."""
    compression: str
    entries: int
    fields: int
    size: Size
    clusters: list[Cluster]
    columns: list[StoredColumn]
    header: int = 0
    footer: int = 0
    alias_columns: int = 0
    shards: list["Storage"] = field(default_factory=list)

    def figures(self, shown: Sequence[StoredColumn]) -> dict[str, Any]:
        """What `--json` prints, with the details of the `shown` columns."""
        clusters, first = [], 0
        for cluster in self.clusters:
            clusters.append(
                {"first_entry": first, "entries": cluster.entries, **cluster.size.figures()}
            )
            first += cluster.entries
        return {
            **{
                key: getattr(self, key)
                for key in ("name", "format", "compression", "entries", "fields")
            },
            "columns": len(self.columns),
            "alias_columns": self.alias_columns,
            "clusters": len(self.clusters),
            **self.size.figures(),
            "header_bytes": self.header,
            "footer_bytes": self.footer,
            "metadata_per_data": (self.header + self.footer) / self.size.stored
            if self.size.stored
            else None,
            "shard_details": [
                {"name": s.name, "entries": s.entries, **s.size.figures()} for s in self.shards
            ],
            "cluster_details": clusters,
            "column_details": [column.figures() for column in shown],
        }

    def text(self, shown: Sequence[StoredColumn]) -> str:
        figures = self.figures(shown)
        totals = [[title, _cell(key, figures[key])] for key, title in _TOTALS.items()]
        parts = [printable(f"{self.name}: {self.format}{self.terms and f' ({self.terms})'}")]
        parts[0] += "\n" + table(["compression", self.compression], totals)
        for index, cluster in enumerate(figures["cluster_details"]):
            cluster["cluster"] = index
        for key, titles, align in _DETAILS:
            if rows := [[_cell(name, row[name]) for name in titles] for row in figures[key]]:
                parts.append(table(list(titles.values()), rows, align))
        return "\n\n".join(parts)


_SIZES = {
    "pages": "pages",
    "bytes_on_storage": "size on storage",
    "compression_ratio": "compression ratio",
}
_TOTALS = {
    key: key.replace("_", " ")
    for key in ("entries", "fields", "columns", "alias_columns", "clusters")
} | _SIZES
_TOTALS |= {
    "header_bytes": "header size",
    "footer_bytes": "footer size",
    "metadata_per_data": "metadata / data",
}
_COLUMN = {"name": "column", "type": "type", "index": "#", "id": "id", "elements": "elements"}
_DETAILS = [
    ("shard_details", {"name": "shard", "entries": "entries"} | _SIZES, "<"),
    (
        "cluster_details",
        {"cluster": "cluster", "first_entry": "first entry", "entries": "entries"} | _SIZES,
        ">",
    ),
    (
        "column_details",
        _COLUMN | {"elements_per_page": "per page", "bytes_per_page": "page size"} | _SIZES,
        "<<",
    ),
]


def _cell(key: str, value: object) -> str:
    if value is None or isinstance(value, str):
        return value or "-"
    if isinstance(value, float):
        return f"{value:.{3 if key == 'metadata_per_data' else 2}f}"
    return f"{value:,}{' B' * ('bytes' in key)}"


def _sum(numbers: list[int | None]) -> int | None:
    return None if None in numbers else sum(filter(None, numbers))


def joined(name: str, shards: list[Storage]) -> Storage:
    """A dataset's shards, which have the same columns, as if they were one file."""
    columns = [
        replace(
            same[0], elements=sum(c.elements for c in same), size=Size.total(c.size for c in same)
        )
        for same in zip(*(shard.columns for shard in shards), strict=False)
    ]
    return replace(
        shards[0],
        name=name,
        entries=sum(shard.entries for shard in shards),
        size=Size.total(shard.size for shard in shards),
        clusters=[cluster for shard in shards for cluster in shard.clusters],
        columns=columns,
        header=sum(shard.header for shard in shards),
        footer=sum(shard.footer for shard in shards),
        shards=shards,
    )
