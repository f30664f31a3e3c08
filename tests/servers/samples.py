"""The inputs that the remote tests serve."""

import gzip
import json

import awkward as ak
import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import uproot

from support import toy_events, write_root

TABLES = ["events.parquet", "events.avro", "events.csv", "events.csv.gz", "events.jsonl"]
WANTED = [f"b{index:03}" for index in range(0, 947, 30)]
"""32 of the branches of `write_wide`, none next to another."""


def write_parts(folder):
    """Three ROOT files, one of them in a folder below."""
    names = ["a.root", "b.root", "more/c d.root"]
    for index, name in enumerate(names):
        write_root(folder / name, toy_events(600, seed=index, first=600 * index), cluster=200)
    return names


def write_tables(folder, events=3000):
    rng = np.random.default_rng(0)
    columns = {
        "event": np.arange(events),
        "x": rng.normal(size=events),
        "y": rng.exponential(size=events),
    }
    rows = ak.Array(columns).to_list()
    pq.write_table(pa.table(columns), folder / "events.parquet", row_group_size=500)
    fields = [{"name": name, "type": "long" if name == "event" else "double"} for name in columns]
    with (folder / "events.avro").open("wb") as file:
        fastavro.writer(
            file, {"type": "record", "name": "Event", "fields": fields}, rows, sync_interval=2000
        )
    text = "event,x,y\n" + "".join("{event},{x},{y}\n".format(**row) for row in rows)
    (folder / "events.csv").write_text(text)
    (folder / "events.csv.gz").write_bytes(gzip.compress(text.encode()))
    (folder / "events.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_wide(path, events=8000):
    """A tree with as many branches as a NanoAOD, in two clusters."""
    values = np.random.default_rng(0).normal(size=(947, events)).astype("f4")
    with uproot.recreate(path, compression=None) as file:
        tree = file.mktree("Events", {f"b{index:03}": "f4" for index in range(947)})
        for half in np.split(values, 2, axis=1):
            tree.extend({f"b{index:03}": column for index, column in enumerate(half)})
    return path
