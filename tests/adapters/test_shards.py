"""Single files, through the adapters' own methods and through other programs' readers."""

import hashlib
import json
import re

import fastavro
import numpy as np
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
import uproot
from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter
from tensorflow_datasets.core import file_adapters

import tfds_adapters
from support import FORMATS, python
from tfds_adapters.encoding.layout import Column, column_name
from tfds_adapters.formats import riegeli_chunks, riegeli_framing


def adapter(name):
    return file_adapters.ADAPTER_FOR_FORMAT[tfds.core.FileFormat(name)]


def streamed(name, path):
    return [
        record
        for batch in adapter(name).make_tf_data(str(path)).batch(1000)
        for record in batch.numpy()
    ]


def through_array_record(path):
    """Riegeli's C++ decoder, with its own hash checks, on each chunk as it lies in the file."""
    data, records, begin = np.fromfile(path, "u1"), [], 0
    while begin < len(data):
        header = riegeli_framing.read_header(data, begin)
        if header.records:
            with (wrapped := path.with_name("wrapped")).open("wb") as file:
                writer = riegeli_framing.ChunkWriter(file)
                file.write(data[writer.position : header.end])
                writer.position = header.end
                riegeli_chunks.write_footer(
                    writer, np.array([[begin, header.decoded_size, header.records]])
                )
            records += ArrayRecordReader(str(wrapped)).read_all()
        begin = header.end
    return records


OTHER_READERS = {
    "tfrecord": lambda path: list(tf.data.TFRecordDataset(str(path)).as_numpy_iterator()),
    "riegeli": through_array_record,
    "array_record": lambda path: ArrayRecordReader(str(path)).read_all(),
    "parquet": lambda path: pq.read_table(path)["data"].to_pylist(),
    "root": lambda path: [
        values.to_numpy().tobytes() for values in uproot.open(path)["examples"].arrays()["data"]
    ],
    "avro": lambda path: [row["data"] for row in fastavro.reader(path.open("rb"))],
}


def random_records(sizes):
    rng = np.random.default_rng(len(sizes))
    return [rng.bytes(size) for size in sizes]


CASES = {
    "none": [],
    "one": [5],
    "101": list(range(101)),
    "10000": [index % 300 for index in range(10_000)],
    "empty": [0] * 700,
    "large": [0, 5_000_000, 1, 3_000_000],
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("case", CASES)
def test_records_come_back(name, case, tmp_path):
    records, path = random_records(CASES[case]), tmp_path / "shard"
    # A generator, of which stock Parquet loses some.
    adapter(name).write_examples(path, enumerate(records))
    assert adapter(name).num_examples(path) == len(records)
    assert streamed(name, path) == records
    assert OTHER_READERS[name](path) == records


@pytest.mark.parametrize("name", ["riegeli", "array_record"])
def test_every_position_near_a_block_boundary(name, tmp_path):
    for size in range(65536 - 220, 65536 - 60):
        records = random_records([size, 3, 70_000])[: 1 + size % 3]
        options = {"compression": "none"} if name == "riegeli" else {}
        adapter(name).write_examples(tmp_path / "shard", enumerate(records), **options)
        assert OTHER_READERS[name](tmp_path / "shard") == records
        assert adapter(name).num_examples(tmp_path / "shard") == len(records)


@pytest.mark.parametrize("compression", ["none", "brotli", "zstd", "snappy"])
def test_riegeli_compressions_and_positions(compression, tmp_path):
    records, path = [b"%d" % index * 300 for index in range(3000)], tmp_path / "shard"
    positions = tfds_adapters.RiegeliAdapter.write_examples(path, enumerate(records), compression)
    assert through_array_record(path) == streamed("riegeli", path) == records
    assert (path.stat().st_size < 500_000) == (compression != "none")
    assert (str(positions[2]), positions[2].numeric) == ("64/2", 66)
    wanted = [positions[-1], positions[0], positions[1500].numeric]
    assert tfds_adapters.RiegeliAdapter.read_at(path, wanted) == [
        records[-1],
        records[0],
        records[1500],
    ]
    with pytest.raises(tfds_adapters.Error, match="no record at position"):
        tfds_adapters.RiegeliAdapter.read_at(path, [positions[-1].numeric + 1])


def test_riegeli_samples(shared):
    expected = json.loads((shared / "expected/riegeli.json").read_text())
    found = {}
    for path in (shared / "samples/riegeli").iterdir():
        records = streamed("riegeli", path)
        found[path.name] = {
            "records": len(records),
            "sha256": hashlib.sha256(b"".join(records)).hexdigest(),
        }
    assert found == expected


@pytest.mark.parametrize("offset", [3, 20, 70, 80, 200, 65536 + 2, 65536 + 9, 65536 + 20])
def test_every_riegeli_hash_is_checked(offset, tmp_path):
    path = tmp_path / "shard"
    tfds_adapters.RiegeliAdapter.write_examples(path, enumerate(random_records([100_000])))
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)
    with pytest.raises(tf.errors.OpError, match=r"shard: damaged"):
        streamed("riegeli", path)


@pytest.mark.parametrize(
    "options", ["group_size:1", "group_size:7,brotli", "group_size:50,transpose,zstd", "snappy"]
)
def test_array_records_of_other_writers(options, tmp_path):
    records, writer = (
        random_records(range(120)),
        ArrayRecordWriter(str(tmp_path / "shard"), options),
    )
    for record in records:
        writer.write(record)
    writer.close()
    assert streamed("array_record", tmp_path / "shard") == records


def random_columns(rng, rows):
    batch = {}
    for index in range(rng.integers(1, 8)):
        dtype = np.dtype(
            rng.choice(["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
        )
        shape = (rows, *rng.choice([1, 3, 70, 130], rng.integers(0, 3)))
        values = rng.integers(0, 256, (*shape, dtype.itemsize), "u1").view(dtype).reshape(shape)
        batch[f"group {index % 2}/é_{index}.x"] = (
            values.view("u1") > 127 if dtype.kind == "b" else values
        )
    return batch


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", FORMATS)
def test_bulk_writing_agrees_with_protobuf(name, seed, tmp_path):
    """Any bit pattern of any dtype, NaNs and extremes among them, against protobuf's parser."""
    batch = random_columns(np.random.default_rng(seed), rows=(0, 1, 9)[min(seed, 2)])
    pieces = [
        {key: values[part] for key, values in batch.items()}
        for part in (slice(0, 2), slice(2, None))
    ]
    adapter(name).write_columns(tmp_path / "shard", pieces, like=batch)
    examples = [
        tf.train.Example.FromString(record).features.feature
        for record in streamed(name, tmp_path / "shard")
    ]
    assert len(examples) == len(next(iter(batch.values())))
    for row, features in enumerate(examples):
        assert set(features) == set(batch)
        for key, values in batch.items():
            if features[key].HasField("int64_list"):
                assert list(features[key].int64_list.value) == values[row].reshape(-1).tolist()
            else:
                assert list(features[key].bytes_list.value) == [values[row].tobytes()]


@pytest.mark.parametrize("seed", range(8))
def test_other_programs_read_the_columns(seed, tmp_path):
    batch = random_columns(np.random.default_rng(seed), 5)
    for name in ("parquet", "root", "avro"):
        adapter(name).write_columns(tmp_path / name, [batch], like=batch)
    rows = list(fastavro.reader((tmp_path / "avro").open("rb")))
    for table in (
        pq.read_table(tmp_path / "parquet").to_pydict(),
        uproot.open(tmp_path / "root")["examples"].arrays(how=dict),
        {field: [row[field] for row in rows] for field in rows[0]},
    ):
        assert {column_name(field) for field in table} == set(batch)
        for field, values in table.items():
            expected = batch[column_name(field)]
            with np.errstate(invalid="ignore"):
                np.testing.assert_array_equal(np.array(values, expected.dtype), expected)


def test_field_names_are_legal_and_reversible():
    rng = np.random.default_rng(0)
    for _ in range(3000):
        name = "".join(
            rng.choice(["_", "/", "x", "0041", "a", ".", " ", "é", "😀", "1"], rng.integers(1, 8))
        )
        field = Column(name, "bool").field
        assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", field)
        assert column_name(field) == name
    assert Column("inputs/jets_mask", "bool").field == "inputs__jets_mask"


@pytest.mark.stress
def test_checksums_without_vector_or_crc_instructions(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    python("""
import tfds_adapters
for kind in (tfds_adapters.TfRecordAdapter, tfds_adapters.RiegeliAdapter):
    kind.write_examples(kind.FILE_SUFFIX, enumerate([b"x" * size for size in range(70)]))
""")
    for name in ("tfrecord", "riegeli"):
        assert OTHER_READERS[name](tmp_path / name) == [b"x" * size for size in range(70)]
