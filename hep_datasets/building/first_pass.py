"""Pass 1 over all the files, and the fit that follows it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hep_datasets import readers
from hep_datasets.basics.errors import UnreadableError, located
from hep_datasets.basics.messages import warn
from hep_datasets.building import spill
from hep_datasets.building.outcome import Outcome, check_counts
from hep_datasets.building.request import Inputs
from hep_datasets.building.runners import Runner
from hep_datasets.building.survey import Describe, Piece, Survey
from hep_datasets.building.tasks import Task, digest, placed
from hep_datasets.planning.plan import TRAIN, Plan
from hep_datasets.transform.fitting import Findings, SecondLook, fit, needs_second_look
from hep_datasets.transform.packing import Form, Packed
from hep_datasets.transform.scanning import Scanner
from hep_datasets.transform.statistics import Summary, Tally
from hep_datasets.transform.weighting import sample_factors

TASK_BYTES = (16_000_000, 512_000_000)
_TASKS_WANTED = 8
_FILES_PER_TASK = 200


def scanned(piece: Piece, plan: Plan, summary: Summary) -> Iterator[dict[str, Packed]]:
    """The surviving events of each chunk, by split."""
    scanner = Scanner(plan, Form.of(plan), piece.file, summary)
    for chunk, entries in piece.chunks():
        with located(plan.source), located(piece.file.location):
            found = scanner.scan(chunk, entries)
        yield found
    readers.check_unchanged(piece.file.location)


@dataclass
class Scanned:
    summary: Summary = field(default_factory=Summary)
    runs: list[spill.Run] = field(default_factory=list)
    skipped: list[tuple[int, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Scan(Task[Scanned]):
    """Either a part of one file or several whole ones, so that a bad file can be left out whole."""

    plan: Plan
    tag: str
    pieces: tuple[Piece, ...]
    keep_events: bool
    skip_bad: bool
    result_type = Scanned

    @property
    def name(self) -> str:
        return f"scan-{digest(self.tag, [(piece.file, piece.cuts) for piece in self.pieces])}"

    @property
    def events(self) -> int:
        return sum(piece.events for piece in self.pieces)

    def run(self, work: Path) -> Scanned:
        result, name = Scanned(), f"{self.name}.spill"
        with placed(work, name) as path, path.open("wb") as file:
            for piece in self.pieces:
                summary, runs = Summary(), list[spill.Run]()
                try:
                    for by_split in scanned(piece, self.plan, summary):
                        kept = by_split.items() if self.keep_events else ()
                        runs += [spill.append(file, name, split, events) for split, events in kept]
                except UnreadableError as error:
                    if not self.skip_bad:
                        raise
                    result.skipped.append((piece.file.index, str(error)))
                else:
                    result.summary.absorb(summary)
                    result.runs += runs
        return result


def _divided(pieces: Sequence[Piece]) -> Iterator[tuple[Piece, ...]]:
    """The pieces of each task. This does not depend on the workers, so a build can resume with any number."""
    total = sum(piece.events * piece.event_bytes for piece in pieces)
    target = min(max(total / _TASKS_WANTED, TASK_BYTES[0]), TASK_BYTES[1])
    small: list[Piece] = []
    for piece in pieces:
        count = min(round(piece.events * piece.event_bytes / target), len(piece.cuts) - 1)
        if count:
            bounds = np.linspace(0, len(piece.cuts) - 1, count + 1).astype(int).tolist()
            yield from (
                (replace(piece, cuts=piece.cuts[a : b + 1]),) for a, b in itertools.pairwise(bounds)
            )
            continue
        small.append(piece)
        if (
            len(small) == _FILES_PER_TASK
            or sum(item.events * item.event_bytes for item in small) >= target
        ):
            yield tuple(small)
            small = []
    if small:
        yield tuple(small)


@dataclass
class Looked:
    tally: Tally | None


@dataclass(frozen=True)
class LookAgain(Task[Looked]):
    look: SecondLook
    tag: str
    runs: tuple[spill.Run, ...]
    result_type = Looked

    @property
    def name(self) -> str:
        return f"look-{digest(self.tag, self.runs)}"

    @property
    def events(self) -> int:
        return sum(run.events for run in self.runs)

    def run(self, work: Path) -> Looked:
        tally, samples = self.look.merged(
            map(self.look.at, spill.parts(work, self.runs, 0, self.look.last_key + 1))
        )
        with placed(work, f"{self.name}.npz") as path, path.open("wb") as file:
            np.savez(file, np.concatenate(samples), np.cumsum([len(sample) for sample in samples]))
        return Looked(tally)

    def findings(self, work: Path) -> Findings:
        with np.load(work / f"{self.name}.npz") as stored:
            return self.result(work).tally, np.split(stored["arr_0"], stored["arr_1"][:-1])


def surveyed(inputs: Inputs, work: Path, runner: Runner) -> Survey:
    runner.expect(sum(file.location.size + 400_000 for file in inputs.files))
    return Survey(inputs, runner.run(Describe.all(inputs), work, "Opening", " files"))


def first_pass(
    inputs: Inputs, work: Path, runner: Runner, *, keep_events: bool = True
) -> tuple[Outcome, list[spill.Run]]:
    survey = surveyed(inputs, work, runner)
    plan = survey.plan()
    for note in plan.notes:
        warn(note)
    tag = None
    # A file that fails halfway is left out, and so is whatever it alone brought to the plan.
    while tag != (tag := _tag(plan)):
        summary, runs = _scan(survey, plan, work, runner, keep_events or needs_second_look(plan))
        plan = survey.plan() if survey.skipped else plan
    factors = sample_factors(inputs.recipe, plan, survey.readable, summary, bool(inputs.max_events))
    assert factors
    check_counts(inputs.recipe, plan, summary, factors)

    def look_again(look: SecondLook) -> Findings:
        train = [run for run in runs if run.split == TRAIN]
        tasks = [
            LookAgain(look, digest(train), group)
            for group in spill.grouped(train, TASK_BYTES[1] // 8)
        ]
        runner.run(tasks, work, "Fitting")
        return look.merged(task.findings(work) for task in tasks)

    return Outcome(survey, plan, summary, fit(plan, summary, look_again), factors), runs


def _tag(plan: Plan) -> str:
    return digest(vars(replace(plan, source="", keys={}, notes=())), vars(plan.specs))


def _scan(
    survey: Survey, plan: Plan, work: Path, runner: Runner, keep_events: bool
) -> tuple[Summary, list[spill.Run]]:
    pieces, tag = survey.pieces(plan), _tag(plan)
    runner.expect(int(sum(piece.events * piece.event_bytes for piece in pieces)) // 4)
    skip_bad = survey.inputs.recipe.on_bad_file == "skip"
    tasks = [Scan(plan, tag, group, keep_events, skip_bad) for group in _divided(pieces)]
    results = runner.run(tasks, work, "Pass 1")
    for task in tasks if skip_bad else ():
        for index, reason in task.result(work).skipped:
            survey.skip(survey.inputs.files[index], reason)
    summary, runs = Summary(), list[spill.Run]()
    for task, result in zip(tasks, results, strict=True):
        if len(task.pieces) > 1 or task.pieces[0].file.index not in survey.skipped:
            summary.absorb(result.summary)
            runs += result.runs
    return summary, runs
