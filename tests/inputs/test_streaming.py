"""`stream`, preprocessing functions, and MLaaS4HEP's `reader`."""

import json
from pathlib import Path

import numpy as np
import pytest
import uproot

import hep_datasets
from hep_datasets import readers
from support import (
    assert_same,
    build,
    by_origin,
    command,
    in_file_order,
    joined,
    process,
    toy_events,
    write_root,
)


@pytest.fixture
def recipe():
    write_root("a.root", toy_events(3000), cluster=100)
    write_root("b.root", toy_events(1000, 1, 3000), cluster=100)
    samples = {name: {"files": f"{name}.root", "label": name} for name in "ab"}
    inputs = {"jets": {"objects": ["Jet_pt"], "scale": "robust", "length": "p90"}}
    return {
        "samples": samples,
        "inputs": inputs,
        "select": "nJet > 0",
        "splits": {"train": 0.8, "test": 0.2},
    }


def test_a_stream_gives_what_a_build_stores(recipe, tmp_path):
    recipe["samples"]["a"]["cross_section"] = 3
    recipe["balance"] = True
    streams = {split: hep_datasets.stream(recipe, 100, split=split) for split in ("train", "test")}
    batches = {split: list(events) for split, events in streams.items()}
    assert not (tmp_path / "data").exists()
    builder = build(recipe)
    for split, events in streams.items():
        assert {len(batch["label"]) for batch in batches[split][:-1]} == {100}
        assert_same(by_origin(joined(batches[split])), in_file_order(builder, split))
        assert_same(joined(events), joined(batches[split]))
        assert events.specs == builder.specs
    frozen = hep_datasets.stream(recipe, 100, builder.specs)
    assert_same(by_origin(joined(frozen)), in_file_order(builder, "train"))


def test_files_mix_in_proportion_and_specs_spare_the_first_pass(recipe, monkeypatch):
    specs, reads, read = build(recipe).specs, [], readers.read
    monkeypatch.setattr("hep_datasets.loading.stream._WINDOW_BYTES", 40_000)
    monkeypatch.setattr("hep_datasets.loading.stream._CHUNK_BYTES", 9000)
    monkeypatch.setattr(
        readers, "read", lambda *given: reads.append(given[-1] - given[-2]) or read(*given)
    )
    events = hep_datasets.stream(recipe, 800, specs, split="all")
    assert not reads
    shares = [batch["label"].mean() for batch in events]
    assert shares[:4] == pytest.approx([0.25] * 4, abs=0.1)
    assert sum(reads) == 4000


def test_a_preprocessing_function_is_part_of_the_fingerprint():
    write_root("a.root", {"event": np.array([2**64 - 1, 2], "u8"), "pt": [[1.0, 2.0], []]})
    code = "def preprocessing(record):\n"
    code += '    return {{"event": record["event"], "n": len(record["pt"]) * {}}}\n'
    folders = []
    for factor in (1, 10):
        Path("pre.py").write_text(code.format(factor))
        builder = build({"files": "a.root", "scale": "none"}, preproc="pre.py")
        assert in_file_order(builder)["inputs/features"].tolist() == [[2 * factor], [0]]
        assert in_file_order(builder)["ids/event"].tolist() == [2**64 - 1, 2]
        folders.append(builder.data_dir)
    assert folders[0] != folders[1]
    assert process("build", "a.root", "--preproc", "pre.py", "--workers", 2).returncode == 0

    def times(factor):
        return lambda record: {"pt": [factor * pt for pt in record["pt"]]}

    found = [
        in_file_order(build({"files": "a.root", "scale": "none"}, preproc=times(k)))[
            "inputs/features"
        ][0, 1]
        for k in (2, 3)
    ]
    assert found == [4, 6]
    with pytest.raises(
        hep_datasets.Error,
        match=r"a\.root: the preprocessing function failed on entry 1: IndexError",
    ):
        build(
            {"files": "a.root", "on_bad_file": "skip"},
            preproc=lambda record: {"x": record["pt"][0]},
        )


def test_reader_takes_the_flags_of_mlaas4hep(shared):
    hzz, expected = (
        shared / "samples/root/uproot-HZZ.root",
        shared / "expected/uproot-HZZ.specs.json",
    )
    flags = [
        "--fin",
        hzz,
        "--branch",
        "events",
        "--identifier",
        "run,event,luminosityBlock",
        "--chunk-size=500",
    ]
    done = command(
        "reader",
        *flags,
        "--nevts=-1",
        "--fout",
        "out.json",
        "--hists",
        "--redirector",
        "root://127.0.0.1:1",
    )
    assert "2,421 events, 28 flat and 23 jagged branches, 115 values each" in done.stdout
    assert (
        json.loads(Path("out.json").read_text())["maxv"] == json.loads(expected.read_text())["maxv"]
    )
    assert uproot.open("hists.root").keys()

    Path("exclude.txt").write_text("Jet_E\r\nnone_such\r\n")
    done = command(
        "reader",
        *flags,
        "--branches",
        "NJet,Jet_*",
        "--exclude-branches",
        "exclude.txt",
        "--fout",
        "few.json",
    )
    assert done.stdout.startswith("5 events, 1 flat and 5 jagged")
    done = command("reader", *flags, "--specs", expected, "--nevts", 1, "--nan", -7, "--verbose", 2)
    vector = np.array(done.stdout.partition("entry 0: [")[2].partition("]")[0].split(), float)
    wanted = np.load(shared / "expected/uproot-HZZ.vectors.npz")["vector"][0]
    np.testing.assert_allclose(vector, np.nan_to_num(wanted, nan=-7), atol=1e-5)
    assert "Jet_Px" in command("reader", *flags, "--info").stdout


@pytest.mark.parametrize(
    "name",
    ["text/dimuon.csv", "text/dimuon.jsonl", "avro/weather.avro", "parquet/alltypes_plain.parquet"],
)
def test_reader_on_other_formats(shared, name):
    Path("pre.py").write_text(
        "def preprocessing(record):\n    return {'keys': len(record), 'list': [1, 2]}\n"
    )
    done = command(
        "reader", "--fin", shared / "samples" / name, "--preproc", "pre.py", "--nevts", 3
    )
    assert done.stdout.startswith("3 events, 1 flat and 1 jagged branches, 3 values each")


def test_export_refuses_what_mlaas4hep_cannot_hold(recipe):
    done = command("export", build(recipe).data_dir, "--to", "mlaas4hep")
    assert (done.returncode, "a group of objects" in done.stderr) == (1, True)
