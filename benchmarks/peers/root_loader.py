"""Events per second of a warm, shuffled epoch through ROOT's RDataLoader.

Run it with ROOT's Python:

    root_loader.py BRANCHES.txt FILE...
"""

import json
import sys
import time
from pathlib import Path

import ROOT

COLLECTION_LENGTHS = {"Jet": 12, "Muon": 4, "Electron": 4}
BATCH_SIZE = 1024
EPOCHS = 2

branches = Path(sys.argv[1]).read_text().split()
files = sys.argv[2:]
list_lengths = {}
for branch in branches:
    collection = branch.split("_")[0]
    if collection in COLLECTION_LENGTHS:
        list_lengths[branch] = COLLECTION_LENGTHS[collection]

rates = []
for in_memory in (10, 100):  # its default, and a larger shuffle buffer; the better one counts
    frame = ROOT.RDataFrame("Events", files)
    loader = ROOT.Experimental.ML.RDataLoader(
        frame,
        BATCH_SIZE,
        batches_in_memory=in_memory,
        columns=branches,
        max_vec_sizes=list_lengths,
        drop_remainder=False,
        set_seed=1,
    )
    for _ in range(EPOCHS):
        start = time.perf_counter()
        events = sum(len(batch) for batch in loader.as_numpy())
        rates.append(events / (time.perf_counter() - start))
print(json.dumps(max(rates)))
