"""Batches straight from the input files, with nothing stored."""

import contextlib
import heapq
import itertools
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hep_datasets import readers
from hep_datasets.basics.arrays import Batch, nested, rebatched, rows_within
from hep_datasets.basics.errors import Error, located, suggestion
from hep_datasets.basics.messages import warn
from hep_datasets.building.first_pass import first_pass, scanned, surveyed
from hep_datasets.building.request import Inputs, counted
from hep_datasets.building.runners import LocalRunner
from hep_datasets.building.survey import Piece, Survey
from hep_datasets.datasets.catalog import data_directory
from hep_datasets.planning.plan import Plan
from hep_datasets.recipe.loading import RecipeLike, load_recipe
from hep_datasets.schema.branches import TEXT
from hep_datasets.specs import Specs
from hep_datasets.transform.finishing import Finisher
from hep_datasets.transform.packing import Packed, in_key_order
from hep_datasets.transform.padding import Padder
from hep_datasets.transform.statistics import Summary
from hep_datasets.transform.weighting import sample_factors

_WINDOW_BYTES = 64_000_000
_CHUNK_BYTES = 4_000_000
_FILES_AT_ONCE = 16


class EventStream:
    """Each iteration reads the inputs once, and gives every event of one split in batches of nested dicts."""

    def __init__(
        self, inputs: Inputs, batch_size: int, split: str, workers: int | None = None
    ) -> None:
        names = inputs.recipe.splits.names
        if split not in (*names, "all"):
            raise Error(
                f"{inputs.recipe.source}: no split {split!r}; there are {', '.join(names)}.{suggestion(split, names)}"
            )
        self._splits, self._batch_size = (
            names if split == "all" else (split,),
            counted("batch_size", batch_size) or 1,
        )
        runner = LocalRunner(counted("workers", workers))
        runner.show_progress = False
        with tempfile.TemporaryDirectory() as work, contextlib.closing(runner):
            survey = surveyed(inputs, Path(work), runner)
            if ready := _without_first_pass(survey):
                self._plan, self._finisher = ready
            else:
                outcome, _ = first_pass(inputs, Path(work), runner, keep_events=False)
                survey, self._plan, self._finisher = (
                    outcome.survey,
                    outcome.plan,
                    outcome.finisher(),
                )
                for message in outcome.warnings():
                    warn(message)
        pieces = survey.pieces(self._plan, _CHUNK_BYTES)
        self._pieces = [piece for piece in pieces if piece.file.split in (None, *self._splits)]

    @property
    def specs(self) -> Specs:
        return Specs.of(self._finisher.specs)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        try:
            yield from map(nested, rebatched(self._examples(), self._batch_size))
        finally:
            readers.close_idle()

    def _examples(self) -> Iterator[Batch]:
        finisher = self._finisher
        padder, step = (
            Padder(finisher.specs, finisher.form),
            rows_within(finisher.layout, _CHUNK_BYTES),
        )
        for window in _windows(self._pieces, self._plan, self._splits):
            for split, parts in window.items():
                events = in_key_order(parts)
                for start in range(0, len(events), step):
                    with located(self._plan.source):
                        batch = finisher.examples(
                            events.take(slice(start, start + step)), split, padder
                        )
                    yield batch


def _without_first_pass(survey: Survey) -> tuple[Plan, Finisher] | None:
    """Frozen specs spare the first pass, unless a total or a list of words over all events is needed."""
    inputs = survey.inputs
    if not inputs.frozen or inputs.recipe.on_bad_file == "skip":
        return None
    plan = survey.plan()
    factors = sample_factors(inputs.recipe, plan, survey.readable, None, bool(inputs.max_events))
    new_words = any(item.dtype == TEXT for item in plan.observers) or (
        plan.label and plan.label.has_classes and not plan.label.classes
    )
    if not factors or plan.balance or new_words:
        return None
    for note in plan.notes:
        warn(note)
    return plan, Finisher.of(plan, plan.specs, Summary(), inputs.files, factors)


def _windows(
    pieces: Sequence[Piece], plan: Plan, splits: Sequence[str]
) -> Iterator[dict[str, list[Packed]]]:
    """Events to shuffle together. The file that is least far along is read next, so all end at about one time."""
    rng = np.random.default_rng(plan.seed)
    reads = [
        (
            (start - piece.cuts[0] + (stop - start) * rng.random() * (len(pieces) > _FILES_AT_ONCE))
            / piece.events,
            index,
            start,
            stop,
        )
        for index, piece in enumerate(pieces)
        for start, stop in itertools.pairwise(piece.cuts)
    ]
    waiting = sorted(reads, reverse=True)
    begun: list[tuple[float, int, int, Iterator[dict[str, Packed]], Summary]] = []
    window: dict[str, list[Packed]] = {}
    nbytes = 0
    while waiting or begun:
        if waiting and (
            not begun or (waiting[-1][0] <= begun[0][0] and len(begun) < _FILES_AT_ONCE)
        ):
            progress, index, start, stop = waiting.pop()
            summary = Summary()
            heapq.heappush(
                begun,
                (
                    progress,
                    index,
                    start,
                    scanned(replace(pieces[index], cuts=(start, stop)), plan, summary),
                    summary,
                ),
            )
        progress, index, start, chunks, summary = heapq.heappop(begun)
        piece, before = pieces[index], summary.get("events", pieces[index].file.sample, 0)
        if (by_split := next(chunks, None)) is not None:
            progress += (summary.get("events", piece.file.sample, 0) - before) / piece.events
            heapq.heappush(begun, (progress, index, start, chunks, summary))
            for split in filter(by_split.__contains__, splits):
                window.setdefault(split, []).append(by_split[split].compact())
                nbytes += len(window[split][-1].data)
        if nbytes >= _WINDOW_BYTES or not (waiting or begun):
            yield window
            window, nbytes = {}, 0


def stream(
    recipe: RecipeLike,
    batch_size: int = 1024,
    specs: Specs | str | os.PathLike[str] | None = None,
    *,
    split: str = "train",
    max_events: int | None = None,
    preproc: Any = None,
) -> EventStream:
    """The examples that a build would store, read from the inputs as they are needed.

    Without `specs`, a first pass fits them before this returns. The result has them as `.specs`.
    """
    given = specs if isinstance(specs, Specs) else None
    loaded = load_recipe(recipe, specs=None if given else specs)
    inputs = Inputs.of(
        replace(loaded, specs=None) if given else loaded, data_directory(None), max_events, preproc
    )
    if given:
        inputs = replace(inputs, recipe=replace(loaded, specs=repr(given)), frozen=given)
    return EventStream(inputs, batch_size, split)
