"""A worker's memory does not depend on what the events hold, or on what is derived from them."""

import json
from pathlib import Path

import awkward as ak
import numpy as np
import pytest

from support import python, write_root

pytestmark = pytest.mark.stress

BUILD = """
import re, sys
from hep_datasets.cli import main
assert main(["build", "recipe.yaml", "--workers", "1", "--format", "riegeli"]) == 0
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def peak_megabytes(counts, features, length, cluster):
    energies = np.resize(np.arange(1000, dtype="f4"), counts.sum())
    write_root("a.root", {"Hit_e": ak.unflatten(energies, counts)}, cluster=cluster)
    objects = [f"Hit_e * {factor}" for factor in range(1, features + 1)]
    recipe = {"files": "a.root", "inputs": {"hits": {"objects": objects, "length": length}}}
    Path("recipe.yaml").write_text(json.dumps(recipe))
    return int(python(BUILD).splitlines()[-1]) / 1000


def test_many_features_derived_from_long_lists():
    """All at once, these take 2.4 GB as float64."""
    assert peak_megabytes(np.full(20_000, 300), features=50, length=30, cluster=2000) < 700


def test_a_tree_that_is_sorted_by_multiplicity():
    counts = np.concatenate([np.ones(1_000_000, int), np.full(20_000, 2000)])
    assert peak_megabytes(counts, features=4, length=4, cluster=4000) < 700
