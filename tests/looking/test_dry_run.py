import json
import re
from pathlib import Path

import numpy as np
import pytest

from support import build, command, stored, toy_events, write_root

UNITS = {"kB": 1e3, "MB": 1e6}


def dry_run(recipe, *flags):
    Path("r.yaml").write_text(json.dumps(recipe))
    done = command("build", "r.yaml", "--dry-run", *flags)
    assert done.returncode == 0, done.stderr
    assert not Path("data").exists()
    return done.stdout


def figures(text):
    events, size, unit, padding = re.search(
        r"About ([\d,]+) events.* ([\d.]+) (\w+) on disk.* ([\d.]+)%", text
    ).groups()
    return int(events.replace(",", "")), float(size) * UNITS[unit], float(padding) / 100


@pytest.mark.parametrize(
    ("file_format", "storage"), [("tfrecord", "ragged"), ("parquet", "padded")]
)
def test_the_estimate_is_near_the_build_when_the_cut_favours_the_end_of_each_file(
    file_format, storage
):
    sizes = {"big": 100_000, "small": 30_000}
    for seed, (name, size) in enumerate(sizes.items()):
        events = toy_events(size, seed, first=seed * 10**6)
        write_root(
            f"{name}.root",
            events | {"MET_pt": np.sort(events["MET_pt"])},
            cluster=5000,
            compression=None,
        )
    recipe = {
        "samples": {
            name: {"files": f"{name}.root", "label": name, "cross_section": 2} for name in sizes
        },
        "select": ["MET_pt > 40"],
        "inputs": {"jets": {"objects": ["Jet_pt", "Jet_eta"], "length": "p90", "scale": "robust"}},
        "splits": {"train": 0.8, "test": 0.2},
        "storage": storage,
    }
    text = dry_run(recipe, "--format", file_format)
    assert int(re.search(r"from ([\d,]+) of 130,000 events", text)[1].replace(",", "")) <= 50_000

    builder = build("r.yaml", file_format=file_format, workers=1)
    columns = stored(builder)
    events, nbytes, padding = figures(text)
    assert events == pytest.approx(len(columns["label"]), rel=0.03)
    assert nbytes == pytest.approx(
        sum(split.num_bytes for split in builder.info.splits.values()), rel=0.1
    )
    assert padding == pytest.approx(1 - columns["inputs/jets_mask"].mean(), abs=0.01)
    assert str(list(columns["inputs/jets"].shape[1:])) in text


def test_small_inputs_are_counted_exactly():
    events = toy_events(300)
    text = dry_run({"files": write_root("a.root", events), "select": ["MET_pt > 30"]})
    assert figures(text)[0] == (events["MET_pt"] > 30).sum()


def test_a_cut_that_nothing_passes_shows_the_cutflow():
    text = dry_run({"files": write_root("a.root", toy_events(50)), "select": ["MET_pt < 0"]})
    assert re.search(r"MET_pt < 0 +0\n", text)
    assert "No event of the sample" in text
