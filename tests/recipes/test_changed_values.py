"""Values that clipping or rounding changes are counted, and warned of where nobody meant it."""

import json
from pathlib import Path

import awkward as ak
import numpy as np
import pytest

from support import build, command, record_of, write_root

PX = [[120.0, 3.0, -7.0], [], [np.inf, -999.0, 5.0], [np.nan, 6.0, 1.0, 80.0]]
PDG_ID = [[21, 5, 1], [], [21, 21, 2], [3, 4, 5, 21]]


@pytest.fixture
def particles():
    columns = {"part": ak.zip({"px": PX, "id": PDG_ID}), "met": [1.0, 2.0, 3.0, 50.0]}
    return write_root("particles.root", columns)


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
def test_clipped_values_are_counted_without_missing_or_truncated_ones(particles, dtype):
    features = [
        {"value": "part_px", "clip": 5, "missing": -999},
        {"value": "part_px * 1", "clip": [0, 1], "scale": {"factor": 0.01}, "missing": -999},
        {"value": "part_id", "clip": 100},
        "part_id * 1",
    ]
    inputs = {"p": {"objects": features, "length": 3, "dtype": dtype}}
    builder = build({"files": particles, "scale": "none", "inputs": inputs})
    assert record_of(builder)["clipped"] == {"p": {"part_px": 3, "part_px * 1": 2, "part_id": 0}}
    assert record_of(builder)["warnings"] == []


def test_the_summary_has_the_clipped_values(particles):
    inputs = {"e": {"vector": [{"value": "met", "scale": "none", "clip": 2}]}}
    Path("r.yaml").write_text(json.dumps({"files": particles, "inputs": inputs}))
    assert "e: clipped values: met 2\n" in command("build", "r.yaml").stderr
