"""Events per second of a warm, shuffled epoch through weaver-core.

Run it with weaver's Python:

    weaver_loader.py BRANCHES.txt FILE...
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader
from weaver.utils.dataset import SimpleIterDataset

COLLECTION_LENGTHS = {"Jet": 12, "Muon": 4, "Electron": 4}
BATCH_SIZE = 1024
EPOCHS = 2


def data_config(branches: list[str]) -> dict[str, Any]:
    """weaver's recipe. A variable is its name, what to subtract, and what to multiply by."""
    inputs: dict[str, Any] = {}
    for collection, length in COLLECTION_LENGTHS.items():
        variables = [[name, 0, 1] for name in branches if name.startswith(collection)]
        inputs[collection] = {"length": length, "pad_mode": "constant", "vars": variables}
    flat_branches = [name for name in branches if name.split("_")[0] not in COLLECTION_LENGTHS]
    inputs["event"] = {"length": None, "vars": [[name, 0, 1] for name in flat_branches]}
    return {
        "treename": "Events",
        "inputs": inputs,
        "labels": {"type": "custom", "value": {"label": "MET_pt > 50"}},
    }


branches = Path(sys.argv[1]).read_text().split()
files = sys.argv[2:]

rates = []
with tempfile.TemporaryDirectory() as folder:
    config_file = Path(folder, "data.yaml")
    config_file.write_text(json.dumps(data_config(branches)))
    for workers in (0, 2):  # in process, and a worker per core; the better one counts
        dataset = SimpleIterDataset(
            {"_": files}, str(config_file), batch_size=BATCH_SIZE, fetch_by_files=True, fetch_step=1
        )
        loader = DataLoader(
            dataset, batch_size=BATCH_SIZE, num_workers=workers, persistent_workers=workers > 0
        )
        for _ in range(EPOCHS):
            start = time.perf_counter()
            events = sum(len(labels["label"]) for _, labels, _ in loader)
            rates.append(events / (time.perf_counter() - start))
print(json.dumps(max(rates)))
