"""What commit 5b3024c stored still opens, and its recipes still give the same examples.

The expected values here come from that commit. They are promises, so they are never updated.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds

import golden_inputs
import hep_datasets
from support import FORMATS, assert_same, build, by_origin, command, joined, stored

STORAGES = ["padded", "ragged"]
GOLDEN = ["tfrecord-padded", "tfrecord-ragged", "parquet-ragged", "avro-ragged"]
NANOAOD = "samples/root/nanoAOD_2015_CMS_Open_Data_ttbar.root"


def expected_in(folder):
    """By split, every column in stored order."""
    splits = {}
    with np.load(folder / "expected.npz") as arrays:
        for key in arrays:
            split, _, name = key.partition("/")
            splits.setdefault(split, {})[name] = arrays[key]
    return splits


def assert_holds(builder, expected):
    assert set(builder.info.splits) == set(expected)
    for split, columns in expected.items():
        assert_same(stored(builder, split), columns)


def assert_opens(folder, expected):
    builder = tfds.builder_from_directory(folder)
    assert_holds(builder, expected)
    for split, columns in expected.items():
        through_tf_data = builder.as_dataset(split, batch_size=50).as_numpy_iterator()
        assert_same(joined(through_tf_data), columns)
    assert command("verify", folder).returncode == 0
    assert command("inspect", folder).returncode == 0


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("file_format", FORMATS)
def test_released_datasets_open(released, file_format, storage):
    assert_opens(released / f"{file_format}-{storage}", expected_in(released))


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("file_format", FORMATS)
def test_the_released_recipe_builds_the_same(released, shared, file_format, storage):
    shutil.copy(shared / NANOAOD, "nano.root")
    recipe = json.loads((released / "recipe.yaml").read_text()) | {"storage": storage}
    assert_holds(build(recipe, file_format=file_format), expected_in(released))


@pytest.mark.parametrize("name", GOLDEN)
def test_golden_datasets_open(golden, name):
    assert_opens(golden / name, expected_in(golden))


@pytest.mark.parametrize("storage", STORAGES)
def test_the_golden_recipe_builds_the_same_shards(golden, storage):
    golden_inputs.write_inputs()
    builder = build(golden_inputs.RECIPE | {"storage": storage}, shard_size="15kB")
    assert_holds(builder, expected_in(golden))
    old_folder, new_folder = golden / f"tfrecord-{storage}", Path(builder.data_dir)
    for shard in old_folder.glob("*.tfrecord-*"):
        assert (new_folder / shard.name).read_bytes() == shard.read_bytes()
    old, new = (json.loads((at / "build.json").read_text()) for at in (old_folder, new_folder))
    for key in ("cutflow", "splits", "classes", "features", "vocabularies"):
        assert new[key] == old[key]


def test_released_specs_give_the_same_tensors(golden):
    golden_inputs.write_inputs()
    specs_file = golden / "tfrecord-padded/specs.json"
    expected = expected_in(golden)
    assert_holds(build(golden_inputs.RECIPE | {"specs": specs_file}), expected)

    train = by_origin(expected["train"])
    numbers = train["origin/file"] * golden_inputs.EVENTS + train["origin/entry"]
    events = [golden_inputs.event(number) for number in numbers.tolist()]
    specs = hep_datasets.Specs.load(specs_file)
    for name, values in specs.transform(events).items():
        np.testing.assert_array_equal(values, train[f"inputs/{name}"], strict=True)
    assert specs.classes == ("qcd", "top")
    assert specs.columns("jets") == ["Jet_pt / 8", "Jet_btag"]


def test_a_released_dataset_converts_streams_and_reports(golden):
    expected = expected_in(golden)
    done = command("convert", golden / "avro-ragged", "--format", "root", "--out", "as_root")
    assert done.returncode == 0
    assert_opens(Path("as_root"), expected)

    source = tfds.builder_from_directory(golden / "parquet-ragged").as_data_source("train")
    on_device = joined(hep_datasets.device_batches(source, 50, seed=None))
    on_device["label"] = on_device["label"].astype(np.int64)
    assert_same(on_device, expected["train"])
    assert command("report", golden / "tfrecord-padded").returncode == 0

    golden_inputs.write_inputs()
    assert_same(joined(hep_datasets.stream(golden_inputs.RECIPE)), expected["train"])
