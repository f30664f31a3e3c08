"""`hep_events` in every format, naming and storage."""

import multiprocessing
import pickle
import shutil
from pathlib import Path

import awkward as ak
import fastavro
import numpy as np
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
import uproot

import hep_datasets
from support import (
    FORMATS,
    assert_same,
    build,
    command,
    flat,
    joined,
    python,
    stored,
    toy_events,
    write_root,
)

VARIANTS = [(name, "padded", naming) for name in FORMATS for naming in ("infix", "suffix")]
VARIANTS += [(name, "ragged", None) for name in FORMATS]


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for index, name in enumerate("ab"):
        events = toy_events(300, index, first=2**64 - 1000 + 300 * index)
        events["MET_pt"][::7] = np.nan
        events["wide"] = np.resize([np.nan, np.inf, -np.inf, 1.7976931348623157e308, 5e-324], 300)
        write_root(folder / f"{name}.root", events)
    recipe = {
        "samples": {name: {"files": str(folder / f"{name}.root"), "label": name} for name in "ab"},
        "inputs": {
            "event": {"vector": ["MET_pt", {"value": "Muon_pt", "pad": float("nan")}, "nJet"]},
            "jets": {"objects": ["Jet_pt", {"value": "Jet_eta", "pad": -5}], "length": 6},
        },
        "observers": ["wide"],
        "weight": "genWeight",
        "splits": {"train": 0.8, "test": 0.2},
    }

    def made(name="tfrecord", storage="padded", naming=None):
        return build(
            recipe | {"storage": storage},
            file_format=name,
            naming=naming,
            shard_size="50kB",
            data_dir=folder,
        )

    return made


@pytest.fixture(
    scope="module", params=VARIANTS, ids=lambda variant: "-".join(filter(None, variant))
)
def builder(request, make):
    return tfds.builder_from_directory(make(*request.param).data_dir)


@pytest.fixture(scope="module")
def expected(make):
    return {split: stored(make(), split) for split in ("train", "test")}


def part(columns, rows):
    return {name: values[rows] for name, values in columns.items()}


def test_all_formats_hold_the_same_examples_in_the_same_order(builder, expected):
    assert builder.info.splits["train"].num_shards > 2
    assert expected["train"]["ids/event"].max() > 2**64 - 1000
    assert_same(stored(builder, "train"), expected["train"])
    batches = list(tfds.as_numpy(builder.as_dataset("train", batch_size=64)))
    assert {len(batch["label"]) for batch in batches[:-1]} == {64}
    assert_same(joined(batches), expected["train"])


def test_slices_and_single_examples(builder, expected):
    train = expected["train"]
    mixed = {name: np.concatenate([train[name][5:17], expected["test"][name]]) for name in train}
    tenth = part(train, slice(round(len(train["label"]) / 10), round(len(train["label"]) / 5)))
    for split, wanted in {"train[5:17]+test": mixed, "train[10%:20%]": tenth}.items():
        assert_same(stored(builder, split), wanted)
        assert_same(joined(tfds.as_numpy(builder.as_dataset(split).batch(50))), wanted)
    assert_same(joined([stored(builder, split) for split in tfds.even_splits("train", 3)]), train)
    source = pickle.loads(pickle.dumps(builder.as_data_source("train")))
    assert_same(flat(source.read_batch(np.array([7, -1, 7, 300]))), part(train, [7, -1, 7, 300]))
    assert_same(
        flat(source[np.int32(-2)]), {name: np.asarray(values[-2]) for name, values in train.items()}
    )
    assert source.read_batch([])["inputs"]["jets"].shape == (0, 6, 2)


def test_partial_decoding_shuffling_and_supervision(builder, expected):
    train, only = expected["train"], tfds.decode.PartialDecoding({"inputs": {"jets"}})
    wanted = {"inputs/jets": train["inputs/jets"]}
    assert_same(
        flat(builder.as_data_source("train", decoders=only).read_batch(range(9))),
        part(wanted, slice(9)),
    )
    assert_same(
        flat(tfds.as_numpy(builder.as_dataset("train", decoders=only, batch_size=-1))), wanted
    )
    config = tfds.ReadConfig(shuffle_seed=1)
    shuffled = builder.as_dataset(
        "train", shuffle_files=True, as_supervised=True, batch_size=1000, read_config=config
    )
    inputs, _, weights = next(iter(tfds.as_numpy(shuffled)))
    order = [train["weight"].tolist().index(weight) for weight in weights]
    assert sorted(order) == list(range(len(train["label"]))) != order
    np.testing.assert_array_equal(inputs["jets"], train["inputs/jets"][order])


@pytest.mark.parametrize("storage", ["padded", "ragged"])
def test_read_options_of_tfds(make, expected, storage):
    builder, train = make("tfrecord", storage), expected["train"]

    def entries(**config):
        examples = builder.as_dataset("train", read_config=tfds.ReadConfig(**config)).take(2000)
        return [int(example["ids"]["event"].numpy()) for example in examples]

    lengths, events = builder.info.splits["train"].shard_lengths, train["ids/event"].tolist()
    assert entries(interleave_cycle_length=2, interleave_block_length=1)[:3] == [
        events[0],
        events[lengths[0]],
        events[1],
    ]
    halves = [entries(input_context=tf.distribute.InputContext(2, index)) for index in (0, 1)]
    assert sorted(halves[0] + halves[1]) == sorted(events)
    assert entries(repeat_filenames=True) == (events * 5)[:2000]
    decoders = {"inputs": {"jets": tfds.decode.SkipDecoding()}}
    example = next(
        iter(
            builder.as_dataset(
                "train[3:]", decoders=decoders, read_config=tfds.ReadConfig(add_tfds_id=True)
            )
        )
    )
    assert (
        example["tfds_id"].numpy().decode()
        == f"hep_events-train.tfrecord-00000-of-{len(lengths):05}__3"
    )
    assert example["inputs"]["jets"].numpy() == train["inputs/jets"][3].tobytes()
    assert (
        builder.as_data_source("train", decoders=decoders)[3]["inputs"]["jets"]
        == train["inputs/jets"][3].tobytes()
    )


@pytest.mark.stress
def test_stock_tfds_reads_padded_record_formats_and_fails_on_all_else(make, expected):
    folders = {
        f"{name}-{storage}": make(name, storage).data_dir
        for name in FORMATS
        for storage in ("padded", "ragged")
    }
    code = """
import pickle, sys, tensorflow_datasets as tfds
found = {}
for name, folder in eval(sys.argv[1]).items():
    for way in ("as_dataset", "as_data_source"):
        try:
            examples = getattr(tfds.builder_from_directory(folder), way)(split="test")
            found[name, way] = list(tfds.as_numpy(examples) if way == "as_dataset" else examples)
        except Exception:
            pass
assert "tfds_adapters" not in sys.modules
pickle.dump(found, open("found", "wb"))
"""
    python(code, repr(folders))
    found = pickle.loads(Path("found").read_bytes())
    assert set(found) == {
        ("tfrecord-padded", "as_dataset"),
        ("array_record-padded", "as_data_source"),
    }
    for examples in found.values():
        for name, values in expected["test"].items():
            np.testing.assert_array_equal([flat(example)[name] for example in examples], values)


@pytest.mark.parametrize("storage", ["padded", "ragged"])
def test_other_programs_see_typed_columns(make, expected, storage):
    test = expected["test"]
    jets = test["inputs/jets"].tolist()
    if storage == "ragged":
        jets = [own[: mask.sum()] for own, mask in zip(jets, test["inputs/jets_mask"], strict=True)]
    parquet, root, avro = (
        Path(make(name, storage).info.splits["test"].filepaths[0]) for name in FORMATS[3:]
    )
    for rows in (
        pq.read_table(parquet).to_pylist(),
        ak.to_list(uproot.open(root)["examples"].arrays()),
        list(fastavro.reader(avro.open("rb"))),
    ):
        assert [row["inputs__jets"] for row in rows] == jets
        assert [row["ids__event"] for row in rows] == test["ids/event"].tolist()
        assert [row["label"] for row in rows] == test["label"].tolist()


def test_ragged_records_are_examples_without_padding(make, expected):
    path, test = make("tfrecord", "ragged").info.splits["test"].filepaths[0], expected["test"]
    for row, record in enumerate(tf.data.TFRecordDataset(str(path)).as_numpy_iterator()):
        features = tf.train.Example.FromString(record).features.feature
        for name in ("inputs/jets", "inputs/event"):
            assert features[name].bytes_list.value == [
                test[name][row][test[f"{name}_mask"][row]].tobytes()
            ]
    assert row + 1 == len(test["label"])


def test_partial_decoding_reads_only_its_columns(make, expected, tmp_path):
    copy = Path(shutil.copytree(make("parquet").data_dir, tmp_path / "copy"))
    shard = next(copy.glob("*test*"))
    group = pq.read_metadata(shard).row_group(0)
    jets = next(
        column
        for column in map(group.column, range(group.num_columns))
        if "jets." in column.path_in_schema
    )
    with shard.open("r+b") as file:
        file.seek(jets.data_page_offset)
        file.write(bytes(jets.total_compressed_size))
    builder = tfds.builder_from_directory(copy)
    labels = builder.as_data_source("test", decoders=tfds.decode.PartialDecoding({"label"}))
    assert (
        labels.read_batch(range(len(labels)))["label"].tolist()
        == expected["test"]["label"].tolist()
    )
    with pytest.raises(hep_datasets.Error, match=shard.name):
        stored(builder, "test")


@pytest.mark.parametrize("storage", ["padded", "ragged"])
def test_conversion_through_every_format_and_back(make, expected, storage, tmp_path):
    first = folder = Path(make("tfrecord", storage).data_dir)
    for name in [*FORMATS[1:], "tfrecord"]:
        assert (
            command("convert", folder, "--format", name, "--out", tmp_path / name).returncode == 0
        )
        folder = tmp_path / name
        assert_same(stored(tfds.builder_from_directory(folder), "train"), expected["train"])
        assert command("verify", folder).returncode == 0
    assert {p.name: p.read_bytes() for p in folder.iterdir()} == {
        p.name: p.read_bytes() for p in first.iterdir()
    }


def first_labels(sources, queue):
    queue.put(
        [source.read_batch(range(0, len(source), 9))["weight"].tolist() for source in sources]
    )


@pytest.mark.filterwarnings("ignore:.*fork")
def test_sources_work_after_fork_and_spawn(make, expected):
    sources, wanted = (
        [make(name).as_data_source("train") for name in FORMATS],
        expected["train"]["weight"][::9].tolist(),
    )
    assert [source[0]["weight"] for source in sources] == wanted[
        :1
    ] * 6  # so that files are open at the fork
    context = multiprocessing.get_context("fork")
    child = context.Process(target=first_labels, args=(sources, queue := context.Queue()))
    child.start()
    assert queue.get(timeout=60) == [wanted] * 6
    child.join()
    Path("sources").write_bytes(pickle.dumps(sources))
    code = "import pickle; print([s.read_batch(range(0, len(s), 9))['weight'].tolist() for s in pickle.load(open('sources', 'rb'))])"  # fmt: skip # noqa: E501
    assert eval(python(code)) == [wanted] * 6


@pytest.mark.stress
def test_5000_shards_under_256_descriptors():
    """Copies of one shard stand for the many, so that the test need not write 30,000."""
    write_root("a.root", {"event": np.arange(2), "x": [1.0, 2.0]})
    code = """
import json, os, resource, numpy as np, tensorflow_datasets as tfds, hep_datasets
from pathlib import Path
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
for name in ("tfrecord", "riegeli", "array_record", "parquet", "root", "avro"):
    builder = tfds.builder("hep_events", files="a.root", file_format=name)
    builder.download_and_prepare()
    count, shard = 600 if name == "root" else 5000, str(builder.info.splits["train"].filepaths[0])
    copies = [shard.replace("00000-of-00001", f"{i:05}-of-{count:05}") for i in range(count)]
    for copy in copies:
        os.link(shard, copy)
    info = Path(builder.data_dir, "dataset_info.json")
    document = json.loads(info.read_text())
    document["splits"][0]["shardLengths"] *= count
    info.write_text(json.dumps(document))
    manifest = info.with_name("shards.json")
    document = json.loads(manifest.read_text())
    del document["metadata"]  # which is how to keep an edit
    checksum = document["checksums"][Path(shard).name]
    document["checksums"] = {Path(copy).name: checksum for copy in copies}
    manifest.write_text(json.dumps(document))
    source = tfds.builder_from_directory(builder.data_dir).as_data_source("train")
    print(source.read_batch(np.random.default_rng(0).permutation(2 * count))["ids"]["event"].sum())
"""
    assert python(code).split() == ["5000"] * 4 + ["600", "5000"]


def test_one_index_opens_one_shard(make, expected, tmp_path):
    for name in FORMATS:
        copy = Path(shutil.copytree(make(name).data_dir, tmp_path / name))
        for shard in sorted(copy.glob("*train*"))[1:]:
            shard.unlink()
        source = tfds.builder_from_directory(copy).as_data_source("train")
        assert source[3]["weight"] == expected["train"]["weight"][3]
        with pytest.raises(hep_datasets.Error, match=shard.name):
            source[-1]


@pytest.mark.parametrize("storage", ["padded", "ragged"])
@pytest.mark.parametrize("name", FORMATS)
def test_damage_never_gives_wrong_examples(make, expected, name, storage, tmp_path):
    copy = Path(shutil.copytree(make(name, storage).data_dir, tmp_path / "copy"))
    shard, builder = next(copy.glob("*test*")), tfds.builder_from_directory(copy)
    whole, rng, messages = shard.read_bytes(), np.random.default_rng(0), []
    used = np.flatnonzero(np.frombuffer(whole, "u1"))
    config = tfds.ReadConfig(try_autocache=False, assert_cardinality=False)
    for trial in range(120):
        data = bytearray(whole)
        data[rng.choice([used, used[:300], used[-1500:]][trial % 3])] ^= 1 << rng.integers(8)
        shard.unlink()
        shard.write_bytes(whole[: rng.integers(len(whole))] if trial % 5 == 0 else data)
        try:
            if trial % 20 < 2:
                found = joined(
                    tfds.as_numpy(builder.as_dataset("test", batch_size=500, read_config=config))
                )
            else:
                found = stored(builder, "test")
        except (hep_datasets.Error, tf.errors.OpError) as error:
            messages.append(str(error))
        else:
            assert trial % 5
            assert_same(found, expected["test"])
    assert len(messages) > 50
    assert all(shard.name in message for message in messages)
    done = command("verify", copy)
    assert (done.returncode, shard.name in done.stderr) == (1, True)


def test_a_shard_that_shrinks_while_open_is_an_error_and_no_crash(make, tmp_path):
    copy = Path(shutil.copytree(make().data_dir, tmp_path / "copy"))
    source = tfds.builder_from_directory(copy).as_data_source("test")
    source[0]
    next(copy.glob("*test*")).write_bytes(b"")
    with pytest.raises(hep_datasets.Error, match="changed while"):
        source[-1]
    with pytest.raises(hep_datasets.Error, match="changed while"):
        source.read_batch([0, -1])


@pytest.mark.parametrize("storage", ["padded", "ragged"])
@pytest.mark.parametrize("name", ["tfrecord", "array_record"])
def test_later_batches_across_shards_are_right_and_checked(make, expected, name, storage, tmp_path):
    """Once a source has opened all its shards, it reads them as one."""
    copy = Path(shutil.copytree(make(name, storage).data_dir, tmp_path / "copy"))
    shards, rng = sorted(copy.glob("*train*")), np.random.default_rng(0)
    assert len(shards) > 1
    source = tfds.builder_from_directory(copy).as_data_source("train[300:]+train[:0]+train[7:400]")
    wanted = part(expected["train"], np.r_[300 : len(expected["train"]["weight"]), 7:400])
    for rows in (
        rng.permutation(len(source)),
        rng.permutation(len(source)),
        rng.integers(len(source), size=9),
    ):
        assert_same(flat(source.read_batch(rows)), part(wanted, rows))
    with shards[-1].open("r+b") as file:
        file.seek(500)
        file.write(b"damage")
    with pytest.raises(hep_datasets.Error, match=f"{shards[-1].name}: damaged"):
        source.read_batch(range(len(source)))


def test_any_kept_part_of_a_batch_survives_later_reads(make, expected):
    """Large batches use their memory again."""
    source, wanted = make().as_data_source("train"), expected["train"]["inputs/event"]
    picks = np.random.default_rng(0).integers(len(source), size=(12, 5000))
    keepers = [lambda values: values, lambda values: values[:].T.T, memoryview, np.from_dlpack] * 3
    kept = [
        keep(source.read_batch(rows)["inputs"]["event"])
        for keep, rows in zip(keepers, picks, strict=True)
    ]
    assert kept[0].base is not None
    np.testing.assert_array_equal(np.stack([np.asarray(values) for values in kept]), wanted[picks])
