"""Events per second of a warm, shuffled epoch through ROOT's RDataLoader. Run it with ROOT's Python.

root_loader.py BRANCHES.txt FILE...
"""

import json
import sys
import time
from pathlib import Path

import ROOT

LENGTHS = {"Jet": 12, "Muon": 4, "Electron": 4}
names, files = Path(sys.argv[1]).read_text().split(), sys.argv[2:]
lengths = {name: LENGTHS[name.split("_")[0]] for name in names if name.split("_")[0] in LENGTHS}

rates = []
for in_memory in (10, 100):  # its default, and a larger shuffle buffer; the better one counts
    frame = ROOT.RDataFrame("Events", files)
    loader = ROOT.Experimental.ML.RDataLoader(
        frame,
        1024,
        batches_in_memory=in_memory,
        columns=names,
        max_vec_sizes=lengths,
        drop_remainder=False,
        set_seed=1,
    )
    for _ in range(2):
        start = time.perf_counter()
        events = sum(len(batch) for batch in loader.as_numpy())
        rates.append(events / (time.perf_counter() - start))
print(json.dumps(max(rates)))
