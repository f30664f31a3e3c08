import html
import re
from pathlib import Path

import awkward as ak
import numpy as np
import pytest

from support import build, command, toy_events, write_root

EVENTS = 4000


def found_in(columns, **recipe):
    """The report's findings, as text by kind and feature."""
    splits = {"train": "event % 4 > 0", "test": "event % 4 == 0"}
    build(
        {"files": write_root("a.root", columns), "label": "y", "splits": splits} | recipe, workers=1
    )
    assert command("report", "a").returncode == 0
    sections = re.findall(
        r'data-kind="(\w+)"(.*?)</details>', Path("report.html").read_text(), re.DOTALL
    )
    return {
        (kind, html.unescape(name)): text
        for kind, section in sections
        for name, text in re.findall(r'<a href="#f\d+">(.*?)</a>: <span>(.*?)</span>', section)
    }


def clean_events(events=EVENTS):
    rng = np.random.default_rng(1)
    y = rng.integers(0, 3, events)
    return toy_events(events) | {
        "y": y,
        "helpful": rng.normal(y, 1),
        "long_tail": rng.lognormal(3, 1, events),
        "charge": rng.choice([-1, 1], events),
        "link": rng.integers(-1, 5, events),
        "pdg": rng.choice([-211, -13, -11, 11, 13, 211], events),
        "rare_flag": np.arange(events) % 401 == 1,
        "often_zero": rng.exponential(1, events) * (rng.random(events) < 0.5),
    }


@pytest.mark.parametrize(
    ("scale", "events"), [("minmax", EVENTS), ("standard", 200), ("robust", EVENTS)]
)
def test_clean_data_has_no_findings(scale, events):
    assert found_in(clean_events(events), scale=scale) == {}
    assert "<b>None.</b>" in Path("report.html").read_text()


@pytest.mark.parametrize("scale", ["minmax", "standard"])
def test_each_planted_fault_is_found_and_nothing_else(scale):
    rng, columns = np.random.default_rng(2), clean_events()
    index, y = np.arange(EVENTS), columns["y"]
    columns |= {
        "fixed": np.full(EVENTS, 7.5),
        "never": columns["Jet"].pt[:, :0],
        "all_nan": np.full(EVENTS, np.nan),
        "gappy": np.where(index % 10 == 1, np.nan, rng.normal(size=EVENTS)),
        "marked": np.where(index % 25 == 1, -999, rng.exponential(300, EVENTS)).astype("f4"),
        "mostly_marked": np.where(index % 25 == 1, rng.normal(size=EVENTS), -999),
        "twice_marked": np.select(
            [index % 25 == 1, index % 25 == 2], [-10, -1], rng.random(EVENTS)
        ),
        "spiked": np.where(index == 1, 123456.7, rng.normal(size=EVENTS)),
        "leak": rng.normal(10 * (y == 2), 1),
        "leak_in_the_middle": rng.normal(np.where(y == 1, 0, rng.choice([-10, 10], EVENTS)), 1),
        "shifted": rng.normal(index % 4 == 0, 2),
    }
    found = found_in(columns, scale=scale, exclude=["nnever"])
    assert found.keys() == {
        ("constant", "fixed"),
        ("empty", "never"),
        ("empty", "all_nan"),
        ("missing", "gappy"),
        ("sentinel", "marked"),
        ("sentinel", "mostly_marked"),
        ("sentinel", "twice_marked"),
        ("outliers", "spiked"),
        ("separation", "leak"),
        ("separation", "leak_in_the_middle"),
        ("drift", "shifted"),
    }
    assert found["constant", "fixed"] == "always 7.5"
    assert found["missing", "gappy"] == "400 of 4,000 values (10%)"
    assert found["sentinel", "marked"] == "-999 is 4% of the values"
    assert found["sentinel", "twice_marked"] == "-10 is 4% of the values; -1 is 4% of the values"


def test_a_sentinel_in_objects_becomes_missing_once_it_is_declared():
    columns = clean_events()
    columns["Jet"] = ak.with_field(
        columns["Jet"], ak.where(columns["Jet"].eta > 2, -999, columns["Jet"].mass), "mass"
    )
    inputs = {"jets": {"objects": ["Jet_pt", "Jet_mass"], "length": 6}}
    assert found_in(columns, inputs=inputs).keys() == {("sentinel", "Jet_mass")}
    assert found_in(columns, inputs=inputs, missing=-999, fill=-9).keys() == {
        ("missing", "Jet_mass")
    }
