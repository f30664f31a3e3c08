"""`hep-datasets reader`, which takes the command line of MLaaS4HEP's `reader`."""

import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hep_datasets import readers
from hep_datasets.basics.errors import reading
from hep_datasets.basics.messages import listing, printable, table, warn
from hep_datasets.building.request import Inputs
from hep_datasets.datasets.catalog import data_directory
from hep_datasets.exports import mlaas4hep
from hep_datasets.loading.stream import EventStream
from hep_datasets.planning.schemas import matcher
from hep_datasets.recipe.loading import load_recipe
from hep_datasets.schema.branches import type_text

_HISTOGRAMS = "hists.root"


def _names(text: str) -> list[str]:
    """From a list with commas, or from a file with a name on each line."""
    if text and len(text) < 250 and Path(text).is_file():
        with reading(text, "not a list of branches in UTF-8"):
            text = Path(text).read_text(encoding="utf-8-sig")
    return [name.strip() for line in text.splitlines() for name in line.split(",") if name.strip()]


def read(arguments: Namespace) -> None:
    started = time.perf_counter()
    recipe: dict[str, Any] = {"files": arguments.fin, "pad": arguments.nan}
    optional = {
        "tree": arguments.branch,
        "redirector": arguments.redirector,
        "specs": arguments.specs,
    }
    recipe |= {
        key: value
        for key, value in (optional | {"branches": _names(arguments.branches)}).items()
        if value
    }
    inputs = Inputs.of(load_recipe(recipe), data_directory(None), None, arguments.preproc)
    for output in filter(None, (arguments.fout, arguments.hists and _HISTOGRAMS)):
        inputs.refuse_as_output(output)
    described = readers.describe(inputs.files[0].location, inputs.options(inputs.files[0]))
    if arguments.info:
        print(f"{described.entries:,} events")
        print(
            table(
                ["branch", "type"],
                [(name, b.problem or type_text(b)) for name, b in described.schema.items()],
                "<<",
            )
        )
        return

    # MLaaS4HEP passes over names that a file lacks, and command lines rely on it.
    for key, flag in (
        ("exclude", arguments.exclude_branches),
        ("identifiers", arguments.identifier),
    ):
        if flag is not None:
            recipe[key] = [
                name for name in _names(flag) if any(map(matcher(name).fullmatch, described.schema))
            ]
            if unknown := [name for name in _names(flag) if name not in recipe[key]]:
                warn(f"{arguments.fin} has no {listing(unknown)}")
    most = None if arguments.nevts < 0 else arguments.nevts or 2 * arguments.chunk_size
    events = EventStream(
        replace(inputs, recipe=load_recipe(recipe), max_events=most), arguments.chunk_size, "train"
    )
    if arguments.fout:
        mlaas4hep.export(events.specs, Path(arguments.fout))
    count = _show(events, arguments.verbose)
    if arguments.hists:
        from hep_datasets.report.histograms import write_histograms

        write_histograms(events.specs, events.__iter__, Path(_HISTOGRAMS))
        print(f"histograms are in {_HISTOGRAMS}")
    features = events.specs.groups[0].features
    jagged, seconds = sum(feature.jagged for feature in features), time.perf_counter() - started
    print(
        f"{count:,} events, {len(features) - jagged} flat and {jagged} jagged branches, "
        f"{events.specs.groups[0].shape[0]} values each, in {seconds:.2f} s"
    )


def _show(events: EventStream, verbose: int) -> int:
    if verbose:
        rows = [(f.name, f.places, f.min, f.max) for f in events.specs.groups[0].features]
        print(table(["branch", "places", "min", "max"], rows))
    count, name = 0, events.specs.groups[0].name
    for batch in events:
        count += len(batch["origin"]["entry"])
        for entry, vector in (
            zip(batch["origin"]["entry"], batch["inputs"][name], strict=True) if verbose > 1 else ()
        ):
            print(
                printable(
                    f"entry {entry}: {np.array2string(vector, threshold=1 << 30, max_line_width=1 << 30)}"
                )
            )
    return count
