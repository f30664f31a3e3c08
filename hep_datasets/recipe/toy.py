"""A toy simulation for the demo: plausible jets and muons, with no real physics behind them."""

import os
import tempfile
from pathlib import Path

import awkward as ak
import numpy as np
import uproot

from hep_datasets.basics.arrays import Array

_EVENTS = 10_000
_FILE_TIME = 1_700_000_000


def toy_folder(data_dir: Path) -> Path:
    """The folder with `signal.root` and `background.root`, which are written on first use."""
    folder = data_dir / "downloads" / "hep_events_toy_1"
    for run, name in enumerate(("signal", "background"), 1):
        if not (target := folder / f"{name}.root").exists():
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                _write(Path(scratch, "toy"), run, signal=name == "signal")
                # One fixed time, so that two processes that both write a file agree on its fingerprint.
                os.utime(Path(scratch, "toy"), (_FILE_TIME, _FILE_TIME))
                Path(scratch, "toy").replace(target)
    return folder


def _collection(
    rng: np.random.Generator, counts: Array, least_pt: float, mean_pt: float, **more: Array
) -> ak.Array:
    total = int(counts.sum())
    fields = {
        "pt": least_pt + rng.exponential(mean_pt - least_pt, total),
        "eta": (rng.beta(3, 3, total) - 0.5) * 5,
        "phi": rng.uniform(-np.pi, np.pi, total),
        **more,
    }
    narrow = {
        name: values.astype(np.float32 if values.dtype.kind == "f" else np.int32)
        for name, values in fields.items()
    }
    objects = ak.unflatten(ak.zip(narrow), counts)
    return objects[ak.argsort(objects.pt, ascending=False)]


def _write(path: Path, run: int, *, signal: bool) -> None:
    """The signal has more and harder jets, more b-tags and more missing momentum."""
    rng = np.random.default_rng(run)
    jets, muons = (
        rng.poisson(4.5 if signal else 3.0, _EVENTS),
        rng.poisson(1.0 if signal else 1.3, _EVENTS),
    )
    from_b = rng.random(jets.sum()) < (0.35 if signal else 0.08)
    btag = np.where(from_b, rng.beta(5, 1.2, len(from_b)), rng.beta(1, 6, len(from_b)))
    events = {
        "run": np.full(_EVENTS, run, np.uint32),
        "luminosityBlock": np.arange(_EVENTS, dtype=np.uint32) // 500 + 1,
        "event": np.arange(1, _EVENTS + 1, dtype=np.uint64),
        "genWeight": np.where(rng.random(_EVENTS) < 0.03, -1, 1).astype(np.float32),
        "MET_pt": rng.gamma(2, 32 if signal else 21, _EVENTS).astype(np.float32),
        "MET_phi": rng.uniform(-np.pi, np.pi, _EVENTS).astype(np.float32),
        "PV_npvs": rng.poisson(25, _EVENTS).astype(np.int32),
        "Jet": _collection(
            rng, jets, 20, 70 if signal else 55, mass=rng.gamma(4, 2.5, len(btag)), btag=btag
        ),
        "Muon": _collection(
            rng,
            muons,
            5,
            35,
            mass=np.full(muons.sum(), 0.10566),
            charge=rng.choice([-1, 1], muons.sum()),
        ),
    }
    with path.open("w+b") as sink, uproot.recreate(sink, compression=None) as file:
        types = {
            name: column.type.content if isinstance(column, ak.Array) else column.dtype
            for name, column in events.items()
        }
        file.mktree("Events", types).extend(events)
