"""The golden dataset's input and recipe. Plain arithmetic makes them, so they never change."""

import json
from pathlib import Path

EVENTS = 120
RECIPE = {
    "name": "golden",
    "samples": {
        "top": {"files": "top.jsonl", "label": "top", "cross_section": 8},
        "qcd": {"files": "qcd.jsonl", "label": "qcd", "cross_section": 50},
    },
    "define": {"HT": "sum(Jet_pt[Jet_pt > 30])"},
    "select": "MET > 3",
    "inputs": {
        "event": {
            "vector": [
                "MET",
                {"value": "HT", "scale": "robust"},
                "channel",
                {"value": "Lepton_charge", "pad": -2},
            ]
        },
        "jets": {
            "objects": [
                {"value": "Jet_pt / 8", "scale": "standard", "clip": 1.5},
                {"value": "Jet_btag", "missing": -10, "fill": -1},
            ],
            "where": "Jet_pt > 22",
            "sort_by": "-Jet_pt",
            "length": "p80",
        },
    },
    "observers": ["MET", "channel"],
    "balance": True,
    "seed": 7,
    "splits": {"train": 0.6, "validation": 0.15, "test": 0.25},
}


def event(number):
    jets = range(number * 7 % 6)
    return {
        "run": 1 + number % 3,
        "event": 2**53 + 11 * number,
        "genWeight": -0.5 if number % 17 == 0 else 1 + number % 4 / 4,
        "MET": None if number % 29 == 5 else number * 37 % 101 / 2,
        "channel": ["ee", "emu", "mumu"][number * number % 7 % 3],
        "Jet_pt": [20 + (number * 31 + jet * 53) % 89 / 2 for jet in jets],
        "Jet_btag": [
            -10 if (number + jet) % 9 == 0 else (number + 5 * jet) % 16 / 16 for jet in jets
        ],
        "Lepton_charge": [1 - 2 * ((number + lepton) % 2) for lepton in range(number % 3)],
    }


def write_inputs():
    """Into the working directory."""
    for first, name in ((0, "top.jsonl"), (EVENTS, "qcd.jsonl")):
        lines = [json.dumps(event(number)) + "\n" for number in range(first, first + EVENTS)]
        Path(name).write_text("".join(lines))
