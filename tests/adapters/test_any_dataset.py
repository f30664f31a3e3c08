"""One suite for every format and naming, on variable-length, text and image features."""

import os
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from tensorflow_datasets.core import file_adapters

import tfds_adapters
from plain_builder import example, prepared
from support import FORMATS, PROJECT, command, python

IN_ORDER = tfds.ReadConfig(interleave_cycle_length=1)
STOCK_SOURCES = ("array_record", "parquet")


@pytest.fixture(
    scope="module", params=[(f, n) for f in FORMATS for n in ("infix", "suffix")], ids="-".join
)
def builder(request, tmp_path_factory):
    with tfds_adapters.shard_naming(request.param[1]):
        made = prepared(tmp_path_factory.mktemp("root") / "avro", request.param[0])
    made.naming = request.param[1]
    return made


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """The same dataset as stock TFDS writes it without this package, and its stored order."""
    folder = tmp_path_factory.mktemp("stock")
    code = """
import sys, plain_builder
for name in ("tfrecord", "parquet", "array_record"):
    builder = plain_builder.prepared(f"{sys.argv[1]}/{name}", name)
assert "tfds_adapters" not in sys.modules
sources = [builder.as_data_source(split) for split in ("train", "test")]
print([[example["index"] for example in source] for source in sources])
"""
    order = eval(python(code, folder, cwd=PROJECT / "tests").splitlines()[-1])
    return folder, dict(zip(("train", "test"), order, strict=True))


def indices(examples):
    return [int(item["index"]) for item in examples]


def check_values(examples, strict=True):
    for found in examples:
        expected = example(int(found["index"]))
        assert found["text"] == expected.pop("text").encode()
        for name, value in expected.items():
            np.testing.assert_array_equal(found[name], value, err_msg=name, strict=strict)


def test_both_ways_of_reading_give_the_examples_in_stock_order(builder, stock):
    reopened = tfds.builder_from_directory(builder.data_dir)
    assert reopened.info.splits["train"].num_shards > 1
    streamed = list(tfds.as_numpy(reopened.as_dataset("train+test", read_config=IN_ORDER)))
    source = reopened.as_data_source("train+test")
    indexed = list(source)
    assert indices(streamed) == indices(indexed) == stock[1]["train"] + stock[1]["test"]
    check_values(streamed)
    # TFDS's own sources give Python numbers for scalars.
    check_values(indexed, strict=builder.info.file_format.value not in STOCK_SOURCES)


def test_shard_names(builder):
    name, count = builder.info.file_format.value, builder.info.splits["train"].num_shards
    form = {
        "infix": f"train.{name}-00000-of-{count:05}",
        "suffix": f"train-00000-of-{count:05}.{name}",
    }
    assert Path(builder.data_dir, f"root_avro_ds-{form[builder.naming]}").is_file()


def test_slices(builder, stock):
    train, test = stock[1]["train"], stock[1]["test"]
    cases = {"train[10%:20%]": train[10:20], "train[5:17]+test": train[5:17] + test}
    cases[tfds.even_splits("train", 3)[1]] = train[34:68]
    for split, expected in cases.items():
        assert indices(builder.as_data_source(split)) == expected
        assert indices(builder.as_dataset(split, read_config=IN_ORDER)) == expected


def test_shuffled_supervised_batches(builder):
    batches = list(
        tfds.as_numpy(
            builder.as_dataset("train", shuffle_files=True, as_supervised=True, batch_size=40)
        )
    )
    assert [len(index) for index, _ in batches] == [40, 40, 21]
    assert sorted(np.concatenate([index for index, _ in batches])) == list(range(101))
    assert all((index % 2 == label).all() for index, label in batches)


def test_indices_and_pickling(builder, stock):
    source, order = builder.as_data_source("train"), stock[1]["train"]
    copy = pickle.loads(pickle.dumps(source))
    expected = "DataSource(name=root_avro_ds/1.0.0, split='train')"
    if builder.info.file_format.value in STOCK_SOURCES:
        expected = f"{type(source).__name__}(name=root_avro_ds, split='train', decoders=None)"
    assert repr(copy) == repr(source) == expected
    assert indices([copy[-1], copy[np.uint8(3)], *copy.__getitems__(np.array([7, 7]))]) == [
        order[i] for i in (-1, 3, 7, 7)
    ]
    batch = copy.read_batch([100, 0, 50])
    assert batch["index"].tolist() == [order[100], order[0], order[50]]
    assert (batch["double"].shape, batch["small"].dtype) == ((3, 6), np.int16)
    assert copy.dataset_info.splits["test"].num_examples == 4
    for bad in (101, -102):
        with pytest.raises(IndexError):
            source[bad]


def test_partial_decoding_and_raw_records(builder):
    first = builder.as_data_source("test")[0]["index"]
    assert builder.as_data_source("test", decoders=tfds.decode.PartialDecoding({"small"}))[0] == {
        "small": -first
    }
    raw = builder.as_data_source(
        "test", deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES
    )[0]
    assert tf.train.Example.FromString(raw).features.feature["index"].int64_list.value == [first]


@pytest.mark.parametrize("name", ["tfrecord", "parquet", "array_record"])
def test_what_stock_tfds_wrote_still_reads(stock, name):
    builder = tfds.builder_from_directory(stock[0] / name / "root_avro_ds/1.0.0")
    streamed = list(tfds.as_numpy(builder.as_dataset("train", read_config=IN_ORDER)))
    assert indices(streamed) == indices(builder.as_data_source("train")) == stock[1]["train"]
    assert indices(builder.as_data_source("train[10%:20%]")) == stock[1]["train"][10:20]
    check_values(streamed)


@pytest.mark.parametrize("name", FORMATS)
def test_default_naming_and_conversion(name, stock, tmp_path):
    suffix = name in ("parquet", "root", "avro")
    expected = (
        f"root_avro_ds-test-00000-of-00004.{name}"
        if suffix
        else f"root_avro_ds-test.{name}-00000-of-00004"
    )
    source = Path(prepared(tmp_path / "made", name).data_dir)
    assert (source / expected).is_file()
    for old in (
        "root_avro_ds-test.tfrecord-00000-of-00004",
        "root_avro_ds-test-00000-of-00004.avro",
    ):
        converted = file_adapters.convert_path_to_file_format(
            f"/root/a.avro/{old}", tfds.core.FileFormat(name)
        )
        assert str(converted) == f"/root/a.avro/{expected}"

    before = {path: path.read_bytes() for path in source.iterdir()}
    for target in FORMATS:
        done = command("convert", source, "--format", target, "--out", tmp_path / target)
        assert (done.returncode, done.stdout) == (0, f"{tmp_path / target}\n")
        copy = tfds.builder_from_directory(tmp_path / target)
        assert indices(copy.as_data_source("train")) == stock[1]["train"]
        assert (copy.info.features["label"].names, copy.info.supervised_keys) == (
            ["even", "odd"],
            ("index", "label"),
        )
        shards = [path.name for path in (tmp_path / target).iterdir() if "-of-" in path.name]
        assert len(shards) == sum(split.num_shards for split in copy.info.splits.values())
    assert before == {path: path.read_bytes() for path in source.iterdir()}


def test_conversion_that_fails_leaves_nothing(tmp_path):
    source = Path(prepared(tmp_path / "made", "tfrecord").data_dir)
    assert (
        "already exists" in command("convert", source, "--format", "avro", "--out", tmp_path).stderr
    )
    assert (
        "outside" in command("convert", source, "--format", "avro", "--out", source / "copy").stderr
    )
    (shard := next(source.glob("*test*"))).write_bytes(b"")
    done = command("convert", source, "--format", "avro", "--out", tmp_path / "out")
    assert (done.returncode, shard.name in done.stderr, os.listdir(tmp_path)) == (1, True, ["made"])  # noqa: PTH208


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("damage", ["cut", "flipped", "another shard"])
def test_a_damaged_shard_is_named_by_both_readers(name, damage, tmp_path):
    builder = prepared(tmp_path, name)
    shard, other = (Path(builder.info.splits[split].filepaths[0]) for split in ("train", "test"))
    data = bytearray(shard.read_bytes())
    data[len(data) // 2 if name != "array_record" else 2000] ^= 4
    shard.write_bytes(
        {"cut": shard.read_bytes()[:-9], "flipped": data, "another shard": other.read_bytes()}[
            damage
        ]
    )
    with pytest.raises(tfds_adapters.Error, match=re.escape(shard.name)):
        list(builder.as_data_source("train"))
    message = re.escape(shard.name)
    if name == "tfrecord":  # TensorFlow's own reader, whose messages name no file
        message = "truncated record|corrupted record|expected to contain 101"
    with pytest.raises(tf.errors.OpError, match=message):
        list(builder.as_dataset("train"))
