import json
import re
from pathlib import Path

import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from support import FORMATS, build, command, toy_events, write_root

ROOT_TITLES = {
    "# Entries": "entries",
    "# Fields": "fields",
    "# Columns": "columns",
    "# Alias Columns": "alias_columns",
    "# Pages": "pages",
    "# Clusters": "clusters",
    "# Elements": "elements",
    "Size on storage": "bytes_on_storage",
    "Compression rate": "compression_ratio",
    "Compression": "compression_ratio",
    "Header size": "header_bytes",
    "Footer size": "footer_bytes",
    "Metadata / data": "metadata_per_data",
    "Avg elements / page": "elements_per_page",
    "Avg page size": "bytes_per_page",
}


def storage_of(*arguments):
    done = command("inspect", *arguments, "--storage", "--json")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    for key in ("entries", "columns", "pages", "clusters", "bytes_on_storage"):
        assert type(found[key]) is int
    return found


def total(details, key):
    return sum(figures[key] for figures in details)


def assert_as_printed(found, printed):
    """Every figure in a part of ROOT's report, to the digits that it has."""
    figures = re.findall(r"^ +([#A-Z][\w /]+): +([\d.]+)(?: B)?$", printed, re.MULTILINE)
    assert len(figures) >= 3
    for title, number in figures:
        decimals = len(number.partition(".")[2])
        assert f"{found[ROOT_TITLES[title]]:.{decimals}f}" == number, title


@pytest.mark.parametrize(
    "stem", ["Run2012BC_DoubleMuParked_Muons_1000evts", "test_multiple_cluster_groups"]
)
def test_an_rntuple_has_the_figures_that_root_prints(shared, stem):
    path = shared / f"samples/root/{stem}_rntuple_v1-0-0-0.root"
    found = storage_of(path)
    report = (shared / "expected" / f"{path.stem}.storage.txt").read_text()
    totals, clusters, columns = re.split(r"C\w+ DETAILS", report)
    assert re.search(rf"NTUPLE: +{found['name']}\nCompression: {found['compression']}\n", totals)
    assert_as_printed(found, totals)
    printed_clusters = clusters.split("Entry range:")[1:]
    for cluster, printed in zip(found["cluster_details"], printed_clusters, strict=True):
        first, entries = cluster["first_entry"], cluster["entries"]
        assert printed.split()[:3] == [f"[{first}..{first + entries - 1}]", "--", str(entries)]
        assert_as_printed(cluster, printed)
    printed_columns = columns.lstrip("-\n").split("." * 60)[:-1]
    for column, printed in zip(found["column_details"], printed_columns, strict=True):
        heading = "{name}[#{index}]--{type}{{id:{id}}}".format(**column)
        assert "".join(printed.split()).startswith(heading)
        assert_as_printed(column, printed)
    text = command("inspect", path, "--storage").stdout
    for figures in [found, *found["column_details"]]:
        assert f"{figures['bytes_on_storage']:,} B" in text


def test_columns_added_while_writing_count_as_root_counts_them(shared):
    found = storage_of(shared / "samples/root/test_extension_columns_rntuple_v1-0-0-0.root")
    from_root_6_40 = "  # Pages: 18\n  Size on storage: 5792 B\n  Compression rate: 1.93"
    assert_as_printed(found, from_root_6_40)


def test_a_ttree_shows_its_baskets():
    tree = uproot.open(write_root("a.root", toy_events(250), cluster=100))["Events"]
    found = storage_of("a.root")
    assert [cluster["entries"] for cluster in found["cluster_details"]] == [100, 100, 50]
    for index, cluster in enumerate(found["cluster_details"]):
        basket_sizes = [branch.basket_key(index).fNbytes for branch in tree.branches]
        assert cluster["bytes_on_storage"] == sum(basket_sizes)
    assert {column["name"] for column in found["column_details"]} == set(tree.keys())
    for column in found["column_details"]:
        assert column["pages"] == 3
        assert column["bytes_on_storage"] == tree[column["name"]].compressed_bytes
    matching = storage_of("a.root", "MET*")["column_details"]
    assert [column["name"] for column in matching] == ["MET_pt"]


@pytest.mark.stress
def test_every_public_root_file_adds_up(shared):
    for path in sorted((shared / "samples/root").glob("*.root")):
        if path.name != "uproot-histograms.root":
            found = storage_of(path)
            assert total(found["cluster_details"], "entries") == found["entries"], path
            for details in ("cluster_details", "column_details"):
                assert total(found[details], "pages") == found["pages"], path


def test_parquet_shows_row_groups_and_column_chunks():
    table = pa.table({"x": np.arange(250.0), "v": [[1, 2]] * 250})
    pq.write_table(table, "a.parquet", row_group_size=100, compression="zstd")
    found = storage_of("a.parquet")
    expected = {"entries": 250, "columns": 2, "pages": 6, "clusters": 3, "compression": "zstd"}
    assert {key: found[key] for key in expected} == expected
    assert [column["elements"] for column in found["column_details"]] == [250, 500]
    accounted = found["header_bytes"] + found["bytes_on_storage"] + found["footer_bytes"]
    assert accounted == Path("a.parquet").stat().st_size


def test_avro_shows_blocks():
    schema = {"type": "record", "name": "e", "fields": [{"name": "x", "type": "double"}]}
    with Path("a.avro").open("w+b") as file:
        fastavro.writer(file, schema, [{"x": x} for x in range(250)], sync_interval=800)
        file.seek(0)
        blocks = [block.num_records for block in fastavro.block_reader(file)]
    found = storage_of("a.avro")
    assert [cluster["entries"] for cluster in found["cluster_details"]] == blocks
    assert (found["entries"], found["bytes_on_storage"], found["pages"]) == (250, 250 * 8, 3)


def test_text_is_one_page(shared):
    path = shared / "samples/text/dimuon.csv"
    found = storage_of(path)
    assert (found["entries"], found["pages"]) == (40, 1)
    assert found["bytes_on_storage"] == path.stat().st_size


def test_riegeli_files_from_elsewhere(shared):
    paths = (shared / "samples/riegeli").glob("*.riegeli")
    reports = {path.stem: storage_of(path) for path in paths}
    assert reports["empty"]["entries"] == 0
    assert reports["three_strings_uncompressed"]["entries"] == 3
    assert reports["multi_records_brotli"]["compression"] == "brotli"


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_dataset_is_the_sum_of_its_shards(file_format):
    builder = build(
        files=write_root("a.root", toy_events(600)), file_format=file_format, shard_size="100kB"
    )
    shards = builder.info.splits["train"]
    found = storage_of("a")
    assert len(shards.shard_lengths) > 1
    assert [shard["entries"] for shard in found["shard_details"]] == shards.shard_lengths
    one_by_one = [storage_of(path) for path in shards.filepaths]
    assert found["bytes_on_storage"] == total(one_by_one, "bytes_on_storage")
    accounted = found["header_bytes"] + found["bytes_on_storage"] + found["footer_bytes"]
    assert 0.7 * shards.num_bytes < accounted <= shards.num_bytes
