"""A flipped bit in a metadata file, or the loss of one, is noticed and the file is named."""

import contextlib
import json
import random
import tarfile
from pathlib import Path

import pytest
import tensorflow_datasets as tfds

import hep_datasets
import tfds_adapters
from plain_builder import prepared
from support import (
    PROJECT,
    assert_same,
    build,
    command,
    flat,
    python,
    stored,
    toy_events,
    write_root,
)

METADATA = [
    "dataset_info.json",
    "features.json",
    "label.labels.txt",
    "specs.json",
    "build.json",
    "shards.json",
]


@pytest.fixture
def recipe():
    samples = {}
    for seed, name in enumerate(("top", "qcd")):
        path = write_root(f"{name}.root", toy_events(20, seed, 20 * seed))
        samples[name] = {"files": path, "label": name}
    return {"name": "small", "samples": samples, "branches": ["MET_pt", "Jet_pt"]}


@pytest.fixture
def folder(recipe):
    return Path(build(recipe).data_dir)


@pytest.fixture
def old_folder():
    """A dataset in format version 1."""
    with tarfile.open(PROJECT / "tests/released/golden-1.tar.xz") as archive:
        archive.extractall("golden", filter="data")
    return Path("golden/tfrecord-padded").absolute()


@contextlib.contextmanager
def replaced(path, content):
    """The file has other bytes for a while, or with None is gone."""
    original = path.read_bytes()
    assert content != original
    if content is None:
        path.unlink()
    else:
        path.write_bytes(content)
    yield
    path.write_bytes(original)


def flipped(content, bit):
    damaged = bytearray(content)
    damaged[bit // 8] ^= 1 << (bit % 8)
    return bytes(damaged)


def random_flips(content, count):
    bits = range(8 * len(content))
    return [flipped(content, bit) for bit in random.Random(0).sample(bits, min(count, len(bits)))]


def harmless_looking(content):
    """The first flip of a lowest bit that changes a letter and leaves valid JSON or text."""
    for index in reversed(range(len(content))):
        damaged = flipped(content, 8 * index)
        with contextlib.suppress(ValueError):
            if content.startswith(b"{"):
                json.loads(damaged)
            if damaged[index : index + 1].isalpha():
                return damaged
    raise AssertionError("no such flip")


def assert_verify_names(path):
    done = command("verify", path.parent)
    assert done.returncode == 1
    assert path.name in done.stderr


def test_verify_names_the_file_after_any_flip_cut_or_loss(folder):
    for name in METADATA:
        content = (folder / name).read_bytes()
        cuts = [b"", content[: len(content) // 2], content[:-1]]
        for damaged in [None, *cuts, *random_flips(content, 40)]:
            with replaced(folder / name, damaged):
                assert_verify_names(folder / name)
    done = command("verify", folder)
    assert (done.returncode, done.stdout) == (0, f"{folder}: all 1 shards are whole\n")


def test_the_manifest_cannot_lose_its_checksums_to_one_flip(folder):
    path = folder / "shards.json"
    content = path.read_bytes()
    places = [content.index(b"2,"), content.index(b"metadata"), content.rindex(b"shards.json")]
    for place in [*places, len(content) - 9, len(content) - 1]:
        for bit in range(8):
            with replaced(path, flipped(content, 8 * place + bit)):
                assert_verify_names(path)


@pytest.mark.stress
@pytest.mark.parametrize("name", METADATA)
def test_many_flips_are_refused_on_opening(folder, name):
    for damaged in random_flips((folder / name).read_bytes(), 500):
        with replaced(folder / name, damaged), pytest.raises(hep_datasets.Error, match=name):
            tfds.builder_from_directory(folder)


@pytest.mark.parametrize("name", METADATA)
def test_every_way_in_names_the_file(recipe, folder, name):
    full_name = f"hep_events/{folder.parent.name}"
    ways = [
        lambda: tfds.builder("hep_events", recipe=recipe),
        lambda: tfds.load("hep_events", builder_kwargs={"recipe": recipe}),
        lambda: tfds.data_source("hep_events/small"),
        lambda: tfds.load(full_name),
        lambda: tfds.builder(f"{full_name}:1.0.0"),
        lambda: tfds.builder_from_directory(folder),
        lambda: tfds_adapters.convert(folder, "avro", "copy"),
    ]
    commands = [
        ["inspect", "small"],
        ["inspect", folder, "--storage"],
        ["report", folder],
        ["export", folder, "--to", "mlaas4hep"],
        ["convert", "small", "--format", "avro", "--out", "copy"],
        ["verify", "small"],
    ]
    content = (folder / name).read_bytes()
    for damaged in (None, content[: len(content) // 2], harmless_looking(content)):
        with replaced(folder / name, damaged):
            for way in ways:
                with pytest.raises(hep_datasets.Error, match=name):
                    way()
            for words in commands:
                done = command(*words)
                assert (done.returncode, name in done.stderr) == (1, True), words
    assert not Path("copy").exists()


def test_stored_specs_are_checked_and_a_copy_is_the_users(folder):
    edited = (folder / "specs.json").read_bytes().replace(b'"top"', b'"ttbar"')
    Path("specs.json").write_bytes(edited)
    Path("shards.json").write_text("a file of the user's")
    (folder / "my_specs.json").write_bytes(edited)
    (folder / "notes.labels.txt").write_text("mine")
    for path in ("specs.json", folder / "my_specs.json"):
        assert "ttbar" in hep_datasets.Specs.load(path).classes
    assert command("verify", folder).returncode == 0

    (folder / "specs.json").write_bytes(edited)
    for path in (folder, folder / "specs.json"):
        with pytest.raises(
            hep_datasets.Error, match=r"specs\.json: damaged or changed.*deliberate"
        ):
            hep_datasets.Specs.load(path)


def test_a_deliberate_change_is_kept_as_the_message_says(folder):
    (folder / "label.labels.txt").write_text("one\ntwo\n")
    with pytest.raises(hep_datasets.Error, match='deleting the "metadata" entry'):
        tfds.builder_from_directory(folder)
    manifest = json.loads((folder / "shards.json").read_text())
    del manifest["metadata"]
    (folder / "shards.json").write_text(json.dumps(manifest))
    assert tfds.builder("hep_events/small").info.features["label"].names == ["one", "two"]


@pytest.mark.parametrize("name", ["build.json", "label.labels.txt"])
def test_a_damaged_build_neither_hides_behind_nor_replaces_an_older_one(recipe, folder, name):
    newer = Path(build(recipe | {"seed": 1}).data_dir)
    (newer / name).unlink()
    with pytest.raises(hep_datasets.Error, match=name):
        tfds.builder("hep_events/small")
    listed = command("list")
    assert (listed.returncode, folder.parent.name in listed.stdout) == (0, True)
    assert str(newer / name) in listed.stderr
    assert command("clean", "--superseded").stdout == "nothing to remove\n"


def test_a_huge_record_is_left_to_those_who_read_it(folder):
    with (folder / "build.json").open("ab") as file:
        file.write(b" " * 10_000_000)
    assert len(tfds.builder_from_directory(folder).as_data_source("train")) == 40
    assert_verify_names(folder / "build.json")
    assert "build.json" in command("inspect", folder).stderr
    with pytest.raises(hep_datasets.Error, match=r"build\.json"):
        tfds_adapters.convert(folder, "avro", "copy")


def test_what_tfds_saves_is_not_damage(folder):
    builder = tfds.builder_from_directory(folder)
    builder.info.as_proto.description = "For the top tagger"
    builder.info.write_to_directory(folder)
    update = tfds.download.DownloadConfig(download_mode=tfds.GenerateMode.UPDATE_DATASET_INFO)
    tfds.builder_from_directory(folder).download_and_prepare(download_config=update)
    assert tfds.builder_from_directory(folder).info.description == "For the top tagger"
    assert command("verify", folder).returncode == 0


@pytest.mark.stress
def test_stock_tfds_may_rewrite_and_convert_a_dataset(folder):
    expected = stored(tfds.builder_from_directory(folder))
    code = """
import sys
import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.scripts.cli import convert_format_utils
folder = epath.Path(sys.argv[1])
tfds.builder_from_directory(folder).info.write_to_directory(folder)
convert_format_utils.convert_dataset(None, "array_record", dataset_version_dir=[folder])
assert "tfds_adapters" not in sys.modules
"""
    python(code, folder)
    builder = tfds.builder_from_directory(folder)
    assert builder.info.alternative_file_formats == [tfds.core.FileFormat.ARRAY_RECORD]
    assert_same(stored(builder), expected)
    assert command("verify", folder).returncode == 0
    added = builder.as_data_source("train", file_format="array_record")
    assert_same(flat(added.read_batch(range(40))), expected)


def test_another_dataset_is_left_alone(tmp_path):
    folder = Path(prepared(tmp_path / "plain", "tfrecord").data_dir)
    for name in ("build.json", "specs.json"):
        (folder / name).write_text('{"theirs": true}')
    (folder / "label.labels.txt").write_text("one\ntwo\n")
    builder = tfds.builder_from_directory(folder)
    builder.info.write_to_directory(folder)
    assert builder.info.features["label"].names == ["one", "two"]
    assert not (tfds_adapters.convert(folder, "avro", "copy") / "shards.json").exists()


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("label.labels.txt", b"top", b"tnp"),
        ("observers-channel.labels.txt", b"\n", b"*"),
        ("features.json", b"float32", b"float64"),
        ("features.json", b'"5"', b'"4"'),
        ("dataset_info.json", b'"34"', b'"35"'),
        ("dataset_info.json", b'"test"', b'"tesu"'),
        ("build.json", b'"train": 133', b'"train": 132'),
        ("specs.json", b'"name": "jets"', b'"name": "kets"'),
        ("shards.json", b'"float32"', b'"float64"'),
    ],
)
def test_version_1_files_are_compared_with_one_another(old_folder, name, old, new):
    path = old_folder / name
    with replaced(path, path.read_bytes().replace(old, new, 1)):
        assert_verify_names(path)
        assert command("convert", old_folder, "--format", "avro", "--out", "copy").returncode == 1


def test_flips_in_version_1_give_no_traceback(old_folder):
    for name in METADATA:
        refused = 0
        for damaged in random_flips((old_folder / name).read_bytes(), 30):
            with replaced(old_folder / name, damaged):
                refused += command("verify", old_folder).returncode
                with contextlib.suppress(hep_datasets.Error):
                    stored(tfds.builder_from_directory(old_folder))
        assert refused >= 10


def test_converting_version_1_adds_the_checksums(old_folder):
    assert "metadata has no checksums" in command("verify", old_folder).stdout
    copy = tfds_adapters.convert(old_folder, "avro", "copy")
    assert command("verify", copy).stdout == f"{copy}: all 7 shards are whole\n"
    with replaced(copy / "specs.json", (copy / "specs.json").read_bytes().replace(b"MET", b"MEU")):
        assert_verify_names(copy / "specs.json")
