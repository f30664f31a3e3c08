"""Events per second of a warm, shuffled epoch through weaver-core. Run it with weaver's Python.

weaver_loader.py BRANCHES.txt FILE...
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from torch.utils.data import DataLoader
from weaver.utils.dataset import SimpleIterDataset

LENGTHS = {"Jet": 12, "Muon": 4, "Electron": 4}
names, files = Path(sys.argv[1]).read_text().split(), sys.argv[2:]
inputs = {
    kind: {
        "length": length,
        "pad_mode": "constant",
        "vars": [[name, 0, 1] for name in names if name.startswith(kind)],
    }
    for kind, length in LENGTHS.items()
}
flat = {
    "length": None,
    "vars": [[name, 0, 1] for name in names if name.split("_")[0] not in LENGTHS],
}
config = {
    "treename": "Events",
    "inputs": inputs | {"event": flat},
    "labels": {"type": "custom", "value": {"label": "MET_pt > 50"}},
}

rates = []
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "data.yaml").write_text(json.dumps(config))
    for workers in (0, 2):  # in process, and a worker per core; the better one counts
        dataset = SimpleIterDataset(
            {"_": files}, f"{folder}/data.yaml", batch_size=1024, fetch_by_files=True, fetch_step=1
        )
        loader = DataLoader(
            dataset, batch_size=1024, num_workers=workers, persistent_workers=bool(workers)
        )
        for _ in range(2):
            start = time.perf_counter()
            events = sum(len(labels["label"]) for _, labels, _ in loader)
            rates.append(events / (time.perf_counter() - start))
print(json.dumps(max(rates)))
