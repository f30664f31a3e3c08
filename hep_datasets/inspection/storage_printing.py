"""What `inspect --storage` prints: a report's figures, and the same figures as tables."""

from collections.abc import Sequence
from typing import Any

from hep_datasets.basics.messages import printable, table
from hep_datasets.inspection.storage import PageTotals, StorageReport, StoredCluster, StoredColumn

Figures = dict[str, Any]

# What each table shows: the keys of its figures, and their titles.
_PAGE_TITLES = {
    "pages": "pages",
    "bytes_on_storage": "size on storage",
    "compression_ratio": "compression ratio",
}
_SUMMARY_TITLES = {
    "entries": "entries",
    "fields": "fields",
    "columns": "columns",
    "alias_columns": "alias columns",
    "clusters": "clusters",
    **_PAGE_TITLES,
    "header_bytes": "header size",
    "footer_bytes": "footer size",
    "metadata_per_data": "metadata / data",
}
_SHARD_TITLES = {"name": "shard", "entries": "entries", **_PAGE_TITLES}
_CLUSTER_TITLES = {
    "cluster": "cluster",
    "first_entry": "first entry",
    "entries": "entries",
    **_PAGE_TITLES,
}
_COLUMN_TITLES = {
    "name": "column",
    "type": "type",
    "index": "#",
    "id": "id",
    "elements": "elements",
    "elements_per_page": "per page",
    "bytes_per_page": "page size",
    **_PAGE_TITLES,
}


def report_figures(report: StorageReport, shown_columns: Sequence[StoredColumn]) -> Figures:
    """What `--json` prints. The totals are those of all columns, shown or not."""
    return {
        "name": report.name,
        "format": report.format,
        "compression": report.compression,
        "entries": report.entries,
        "fields": report.fields,
        "columns": len(report.columns),
        "alias_columns": report.alias_columns,
        "clusters": len(report.clusters),
        **_page_figures(report.totals),
        "header_bytes": report.header_bytes,
        "footer_bytes": report.footer_bytes,
        "metadata_per_data": report.metadata_per_data,
        "shard_details": [_shard_figures(shard) for shard in report.shards],
        "cluster_details": _cluster_figures(report.clusters),
        "column_details": [_column_figures(column) for column in shown_columns],
    }


def _page_figures(totals: PageTotals) -> Figures:
    return {
        "pages": totals.pages,
        "bytes_on_storage": totals.stored,
        "compression_ratio": totals.compression_ratio,
    }


def _shard_figures(shard: StorageReport) -> Figures:
    return {"name": shard.name, "entries": shard.entries, **_page_figures(shard.totals)}


def _cluster_figures(clusters: list[StoredCluster]) -> list[Figures]:
    rows = []
    first_entry = 0
    for cluster in clusters:
        figures = {"first_entry": first_entry, "entries": cluster.entries}
        rows.append(figures | _page_figures(cluster.totals))
        first_entry += cluster.entries
    return rows


def _column_figures(column: StoredColumn) -> Figures:
    pages = max(1, column.totals.pages)
    bytes_per_page = None
    if column.totals.stored is not None:
        bytes_per_page = column.totals.stored // pages
    return {
        "name": column.name,
        "index": column.index,
        "id": column.id,
        "type": column.type,
        "elements": column.elements,
        "elements_per_page": column.elements // pages,
        "bytes_per_page": bytes_per_page,
        **_page_figures(column.totals),
    }


def report_text(report: StorageReport, shown_columns: Sequence[StoredColumn]) -> str:
    """The summary, and then a table each for the shards, the clusters and the columns."""
    figures = report_figures(report, shown_columns)
    shards = figures["shard_details"]
    clusters = figures["cluster_details"]
    columns = figures["column_details"]
    for number, cluster in enumerate(clusters):
        cluster["cluster"] = number

    paragraphs = [_summary(report, figures)]
    if shards:
        paragraphs.append(_details_table(shards, _SHARD_TITLES, align="<"))
    if clusters:
        paragraphs.append(_details_table(clusters, _CLUSTER_TITLES, align=">"))
    if columns:
        paragraphs.append(_details_table(columns, _COLUMN_TITLES, align="<<"))
    return "\n\n".join(paragraphs)


def _summary(report: StorageReport, figures: Figures) -> str:
    heading = f"{report.name}: {report.format}"
    if report.terms:
        heading += f" ({report.terms})"
    rows = [[title, _cell(key, figures[key])] for key, title in _SUMMARY_TITLES.items()]
    return printable(heading) + "\n" + table(["compression", report.compression], rows)


def _details_table(details: list[Figures], titles: dict[str, str], align: str) -> str:
    rows = []
    for figures in details:
        rows.append([_cell(key, figures[key]) for key in titles])
    return table(list(titles.values()), rows, align)


def _cell(key: str, value: object) -> str:
    if value is None or value == "":
        return "-"
    if isinstance(value, str):
        return value
    if key == "metadata_per_data":
        return f"{value:.3f}"
    if isinstance(value, float):
        return f"{value:.2f}"
    if "bytes" in key:
        return f"{value:,} B"
    return f"{value:,}"
