"""`build --dry-run`: both passes on a sample of the events, scaled up."""

import bisect
import collections
import contextlib
import itertools
import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hep_datasets.basics.arrays import Batch, rows_within
from hep_datasets.basics.errors import UnreadableError
from hep_datasets.basics.messages import size_text, table, warn
from hep_datasets.building.first_pass import scanned, surveyed
from hep_datasets.building.request import Request
from hep_datasets.building.runners import LocalRunner
from hep_datasets.building.survey import Piece, Survey
from hep_datasets.planning.plan import TRAIN, Plan
from hep_datasets.schema.cutflow import Cut, cutflow_text
from hep_datasets.transform.finishing import Finisher
from hep_datasets.transform.fitting import fit
from hep_datasets.transform.packing import Packed, in_key_order
from hep_datasets.transform.padding import Padder
from hep_datasets.transform.statistics import Summary
from hep_datasets.transform.weighting import sample_factors
from tfds_adapters.formats import shard_class

_MOST_EVENTS, _MOST_BYTES = 50_000, 50_000_000
_WINDOWS = 16
_TRIAL_BYTES = 16_000_000


@dataclass(frozen=True)
class _Part:
    split: str
    events: Packed
    stands_for: float
    """How many events of the build each of these represents."""


def estimate(request: Request) -> str:
    """What the build would make, as text. Nothing is stored."""
    runner = LocalRunner(None, fork=True)
    runner.show_progress = False
    with tempfile.TemporaryDirectory() as work, contextlib.closing(runner):
        survey = surveyed(request.inputs, Path(work), runner)
        plan = survey.plan()
        summary, passed, parts = _scan(survey, plan)
        for note in (*plan.notes, *(f"skipped {reason}" for reason in survey.skipped.values())):
            warn(note)
        samples = list(enumerate(request.inputs.recipe.samples))
        read, total = (
            sum(summary.get("events", i, 0) for i, _ in samples),
            round(sum(passed[i, 0] for i, _ in samples)),
        )
        cutflow = {
            sample.name: [
                Cut(name, round(passed[index, step]), None) for step, name in enumerate(plan.steps)
            ]
            for index, sample in samples
        }
        sections = [
            f"Estimated from {read:,} of {total:,} events. Nothing is stored.",
            cutflow_text(cutflow),
        ]
        if any(part.split == TRAIN or plan.frozen for part in parts):
            sections += _outlook(
                request, _finisher(survey, plan, summary, parts), parts, Path(work)
            )
        else:
            sections.append(
                "No event of the sample is left for train, so the shapes and the size are unknown."
            )
    if (
        read < total
        and not plan.frozen
        and any(g.length == "max" and f.jagged for g, f in plan.features)
    ):
        sections.append(
            "With length: max, longer lists outside the sample will add to the shapes, padding and size."
        )
    return "\n\n".join(sections)


def _scan(survey: Survey, plan: Plan) -> tuple[Summary, dict[tuple[int, int], float], list[_Part]]:
    """The sample's summary, the events expected by sample and step of the cutflow, and the events that pass."""
    summary, passed, parts = (
        Summary(),
        collections.defaultdict[tuple[int, int], float](float),
        list[_Part](),
    )
    by_sample = [
        list(own)
        for _, own in itertools.groupby(survey.pieces(plan), lambda piece: piece.file.sample)
    ]
    for pieces in by_sample:
        for window, stands_for in _windows(survey, pieces, len(by_sample)):
            own = Summary()
            try:
                found = [
                    pair for by_split in scanned(window, plan, own) for pair in by_split.items()
                ]
            except UnreadableError as error:
                if survey.inputs.recipe.on_bad_file != "skip":
                    raise
                survey.skip(window.file, str(error))
                continue
            parts += [_Part(split, events, stands_for) for split, events in found]
            for step in range(len(plan.steps)):
                passed[window.file.sample, step] += stands_for * own.get(
                    "events", window.file.sample, step
                )
            summary.absorb(own)
    return summary, passed, parts


def _windows(
    survey: Survey, pieces: Sequence[Piece], samples: int
) -> Iterator[tuple[Piece, float]]:
    """One sample's events are cut into equal stretches, and the middle of each is read."""
    ends = [0, *itertools.accumulate(piece.events for piece in pieces)]
    budget = max(1000, int(min(_MOST_EVENTS, _MOST_BYTES / pieces[0].event_bytes)) // samples)
    if ends[-1] <= budget:
        yield from ((piece, 1.0) for piece in pieces)
        return
    described = [survey.described[piece.file.index] for piece in pieces]
    # Where a cluster decodes only whole, two windows in one would decode it twice.
    count = min(_WINDOWS, sum(_WINDOWS if d.divisible else len(d.clusters) - 1 for d in described))
    for low, high in itertools.pairwise(ends[-1] * index // count for index in range(count + 1)):
        size = min(high - low, budget // count)
        start = (low + high - size) // 2
        for index in range(
            bisect.bisect_right(ends, start) - 1, bisect.bisect_left(ends, start + size)
        ):
            piece = pieces[index]
            first, last = max(start, ends[index]), min(start + size, ends[index + 1])
            shift = piece.cuts[0] - ends[index]
            yield replace(piece, cuts=(first + shift, last + shift)), (high - low) / size


def _finisher(survey: Survey, plan: Plan, summary: Summary, parts: list[_Part]) -> Finisher:
    train = [part.events for part in parts if part.split == TRAIN]
    specs = fit(plan, summary, lambda look: look.merged(map(look.at, train)))
    factors = sample_factors(survey.inputs.recipe, plan, survey.readable, summary, True)
    assert factors
    return Finisher.of(plan, specs, summary, survey.inputs.files, factors)


def _outlook(request: Request, finisher: Finisher, parts: list[_Part], work: Path) -> list[str]:
    splits, real = (
        collections.defaultdict[str, float](float),
        collections.defaultdict[str, float](float),
    )
    padder, step = Padder(finisher.specs, finisher.form), rows_within(finisher.layout, _TRIAL_BYTES)
    for part in parts:
        splits[part.split] += part.stands_for * len(part.events)
        for start in range(0, len(part.events), step):
            inputs = padder.inputs(part.events.take(slice(start, start + step)))
            for group in finisher.specs.groups:
                real[group.name] += part.stands_for * float(
                    inputs[group.stored()[1].name].mean(axis=1).sum()
                )
    events = sum(splits.values())
    padding = {name: max(0.0, 1 - share / events) for name, share in real.items()}
    values = {group.name: math.prod(group.shape) for group in finisher.specs.groups}
    overall = sum(padding[name] * count for name, count in values.items()) / sum(values.values())

    split = max(splits, key=splits.__getitem__)
    trial = in_key_order([part.events for part in parts if part.split == split]).take(
        slice(0, step)
    )
    fixed, each = _trial_shard(request, finisher, finisher.examples(trial, split, padder), work)
    shapes = [
        [group.name, list(group.shape), f"{padding[group.name]:.1%}"]
        for group in finisher.specs.groups
    ]
    return [
        table(["split", "events"], [[name, f"{round(count):,}"] for name, count in splits.items()]),
        table(["group", "shape", "padding"], shapes, "<<"),
        f"About {round(events):,} events pass, and take {size_text(fixed * len(splits) + each * events)} "
        f"on disk as {request.storage.file_format}. {overall:.1%} of the input values are padding.",
    ]


def _trial_shard(
    request: Request, finisher: Finisher, examples: Batch, work: Path
) -> tuple[float, float]:
    """The bytes that a shard takes whatever it holds, and those of each example."""

    def size(rows: int) -> int:
        first = {name: values[:rows] for name, values in examples.items()}
        shard_class(request.storage.file_format).write_columns(
            str(work / "trial"), finisher.layout, [first]
        )
        return (work / "trial").stat().st_size

    rows = len(next(iter(examples.values())))
    one = size(1)
    each = (size(rows) - one) / (rows - 1) if rows > 1 else one
    return one - each, each
