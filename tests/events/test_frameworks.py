"""Grain, TFDS's own tools and tf.data, on our datasets."""

import pickle
import shutil
import threading
from pathlib import Path

import awkward as ak
import grain
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import file_utils

import hep_datasets
import tfds_adapters
from support import build, stored, toy_events, wait_for, write_root

RECIPE = {"name": "small", "files": "a.root", "branches": ["MET_pt", "Jet_pt"]}


@pytest.fixture
def builder():
    write_root("a.root", toy_events(600))
    return build(RECIPE, shard_size=10_000)


def events_of(batches):
    return [event for batch in batches for event in np.ravel(batch["ids"]["event"]).tolist()]


@pytest.mark.parametrize(
    "after",
    [lambda d: d, lambda d: d[1:], lambda d: d.filter(len).repeat(2), lambda d: d.map(dict)],
)
def test_few_batches_are_read_ahead_after_a_transformation(builder, after):
    seen = []
    batches = hep_datasets.batches(builder.as_data_source("train"), 1)
    steps = iter(after(batches.map(lambda batch: seen.append(1) or batch)))
    next(steps)
    wait_for(lambda: len(seen) > 1)
    threading.Event().wait(0.3)
    assert len(seen) < 10


def test_an_index_past_the_last_batch_is_refused(builder):
    batches = hep_datasets.batches(builder.as_data_source("train"), 100)
    for dataset in (batches, batches.map(dict), batches[:3]):
        assert events_of([dataset[-1]]) == events_of([dataset[len(dataset) - 1]])
        for index in (len(dataset), -len(dataset) - 1):
            with pytest.raises(IndexError):
                dataset[index]


def test_grain_can_still_repeat_and_mix_batches(builder):
    batches = hep_datasets.batches(builder.as_data_source("train"), 100)
    assert sorted(events_of(batches.repeat(2))) == sorted(2 * list(range(600)))
    mixed = grain.MapDataset.mix([batches, batches]).repeat(2)
    assert sorted(events_of(mixed)) == sorted(4 * list(range(600)))


def operations(dataset):
    graph = tf.compat.v1.GraphDef.FromString(dataset._as_serialized_graph().numpy())
    return " ".join(node.op for node in graph.node)


def test_the_automatic_cache_judges_by_the_padded_size(builder):
    assert "CacheDataset" in operations(builder.as_dataset("train"))
    write_root("sparse.root", {"x": ak.unflatten(np.ones(4000, "f4"), 1)})
    inputs = {"x": {"objects": ["x"], "length": 20_000}}
    sparse = build({"files": "sparse.root", "inputs": inputs, "storage": "ragged"})
    assert sparse.info.dataset_size < 100_000_000  # and 400 MB once it is padded
    assert "CacheDataset" not in operations(sparse.as_dataset("train"))


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({}, "the scaling or padding of inputs.features"),
        ({"specs": True, "observers": ["MET_pt"]}, "the column observers/MET_pt"),
        ({"specs": True, "file_format": "avro"}, "the format"),
    ],
)
def test_builds_that_store_values_differently_are_not_merged(builder, change, difference):
    write_root("b.root", toy_events(300, seed=1, first=600))
    recipe = RECIPE | {"files": "b.root"} | change
    file_format = recipe.pop("file_format", None)
    if "specs" in recipe:
        recipe["specs"] = builder.data_dir
        del recipe["branches"]
    other = build(recipe, file_format=file_format)
    with pytest.raises(hep_datasets.Error, match=f"differ in .*{difference}.*--specs"):
        tfds.builder_from_directories([builder.data_dir, other.data_dir])


@pytest.mark.parametrize("file_format", ["tfrecord", "parquet"])
def test_builds_with_one_scaling_are_merged_and_keep_their_ids_apart(file_format):
    write_root("a.root", toy_events(60))
    write_root("b.root", toy_events(30, seed=1, first=60))
    first = build(RECIPE, file_format=file_format)
    second = build(files="b.root", specs=first.data_dir, file_format=file_format)
    merged = tfds.builder_from_directories([first.data_dir, second.data_dir])
    expected = np.concatenate([stored(one)["inputs/features"] for one in (first, second)])
    np.testing.assert_array_equal(stored(merged, "train")["inputs/features"], expected)
    with_ids = merged.as_dataset("train", read_config=tfds.ReadConfig(add_tfds_id=True))
    assert len({example["tfds_id"].numpy() for example in with_ids}) == 90


def test_mock_data_needs_only_the_metadata(builder):
    shape = stored(builder)["inputs/features"].shape[1:]
    shutil.copytree("data", "metadata", ignore=shutil.ignore_patterns("*-of-*"))
    shutil.rmtree("data")
    with tfds.testing.mock_data(num_examples=5, data_dir="metadata"):
        for name, arguments in [("hep_events/small", {}), ("hep_events", {"recipe": RECIPE})]:
            if arguments:
                arguments["shard_size"] = 10_000
            dataset = tfds.load(name, split="train", builder_kwargs=arguments)
            assert [example["inputs"]["features"].shape for example in dataset] == [shape] * 5
        source = tfds.data_source("hep_events/small", split="train")
        assert (len(source), source[4]["inputs"]["features"].shape) == (5, shape)
    assert not Path("data").exists()


def test_mock_data_finds_an_ordinary_build(builder):
    with tfds.testing.mock_data(num_examples=3):
        assert len(list(tfds.load("hep_events/small", split="train"))) == 3
    assert len(list(tfds.load("hep_events/small", split="train"))) == 600


def test_builds_are_found_in_an_added_data_directory(monkeypatch):
    monkeypatch.setattr(file_utils, "_REGISTERED_DATA_DIRS", set())
    write_root("a.root", toy_events(20))
    theirs = build(RECIPE, data_dir="group").data_dir
    tfds.core.add_data_dir("group")
    by_name = tfds.builder("hep_events/small")
    assert by_name.data_dir == pickle.loads(pickle.dumps(by_name)).data_dir == theirs
    assert build(RECIPE).data_dir == theirs
    assert Path(build(RECIPE | {"seed": 1}).data_dir).is_relative_to(Path("data").absolute())
    with pytest.raises(hep_datasets.Error, match="no finished build"):
        tfds.builder("hep_events/small", data_dir="elsewhere")


@pytest.mark.parametrize("batch_size", [None, 32])
def test_a_symbolic_checkpoint_resumes(builder, batch_size):
    options = tf.data.Options()
    options.experimental_symbolic_checkpoint = True

    def pipeline():
        read_config = tfds.ReadConfig(try_autocache=False, options=options)
        dataset = builder.as_dataset("train", batch_size=batch_size, read_config=read_config)
        return iter(dataset)

    steps = pipeline()
    for _ in range(7):
        next(steps)
    saved = tf.train.Checkpoint(steps=steps).save("checkpoint")
    resumed = pipeline()
    tf.train.Checkpoint(steps=resumed).restore(saved)
    rest = stored(builder)["ids/event"][7 * (batch_size or 1) :].tolist()
    assert events_of(resumed) == events_of(steps) == rest


def test_without_python_refuses_what_tensorflow_cannot_read():
    write_root("a.root", toy_events(20))
    ragged = {"files": "a.root", "inputs": {"jets": {"objects": ["Jet_pt"]}}, "storage": "ragged"}
    for builder in (build(ragged), build(RECIPE, file_format="parquet")):
        with tfds_adapters.without_python(), pytest.raises(hep_datasets.Error, match="only padded"):
            builder.as_dataset("train")
