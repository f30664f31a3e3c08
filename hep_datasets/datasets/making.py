"""A whole build, from a request to a dataset's folder."""

import contextlib
import datetime
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hep_datasets import readers
from hep_datasets.basics import documents
from hep_datasets.basics.arrays import Layout
from hep_datasets.basics.errors import located
from hep_datasets.basics.messages import listing, printable, warn
from hep_datasets.basics.names import DATASET, VERSION
from hep_datasets.building.first_pass import first_pass
from hep_datasets.building.outcome import Outcome, cutflow
from hep_datasets.building.request import Request
from hep_datasets.building.runners import Runner
from hep_datasets.building.second_pass import Written, second_pass
from hep_datasets.building.workspace import STAGED, WORK, workspace
from hep_datasets.datasets import catalog, record
from hep_datasets.planning.labels import is_class_name
from hep_datasets.schema import specs_file
from hep_datasets.schema.specs import SpecsData
from hep_datasets.storage.location import redacted
from hep_datasets.transform.finishing import Finisher, label_names
from hep_datasets.transform.packing import LABEL
from tfds_adapters.reading import manifest


@dataclass(frozen=True)
class Contents:
    """What TFDS's own metadata has to say."""

    layout: Layout
    class_names: dict[str, tuple[str, ...]]
    shards: list[Written]
    outline: list[str]


def build(
    request: Request,
    data_dir: Path,
    runner: Runner,
    describe: Callable[[Request, Contents, Path], None],
    *,
    replace: bool = False,
) -> Path:
    """Makes the dataset's folder, whole or not at all, unless it exists. `describe` adds TFDS's files to it."""
    target = data_dir / DATASET / request.config_name / VERSION
    if target.exists() and not replace and not (target.parent / WORK).exists():
        return catalog.reused(target)
    with workspace(target.parent) as work, contextlib.closing(runner):
        if target.exists() and not replace:
            return target  # another process built it while this one waited
        outcome, runs = first_pass(request.inputs, work, runner)
        for message in outcome.warnings():
            warn(message)
        finisher = outcome.finisher()
        with located(outcome.plan.source):
            shards = second_pass(
                finisher, runs, outcome.plan.splits.names, request.storage, work, runner
            )
        for file, _ in outcome.survey.readable:
            readers.check_unchanged(file.location)

        staged = work / STAGED
        for name in {path.name for path in staged.iterdir()} - {shard.file for shard in shards}:
            (staged / name).unlink()
        made = _record(request, outcome, finisher, shards)
        specs_file.write_specs(outcome.specs, staged / specs_file.FILE_NAME)
        (staged / record.FILE_NAME).write_text(documents.to_json(made))
        class_names = {
            name: words
            for name, words in finisher.vocabularies.items()
            if words and all(map(is_class_name, words))
        }
        if outcome.specs.classes and outcome.plan.label:
            class_names[LABEL] = outcome.specs.classes
        describe(
            request, Contents(finisher.layout, class_names, shards, _outline(outcome.specs)), staged
        )
        checksums = {shard.file: shard.checksum for shard in shards}
        manifest.write_manifest(staged, finisher.layout, checksums)
        if target.exists():
            target.rename(work / f"replaced-{made.created}")
        staged.rename(target)
        print(printable(made.text()), file=sys.stderr)
    return target


def _outline(fitted: SpecsData) -> list[str]:
    lines = [
        f"inputs/{group.name}: {listing(fitted.columns(group.name), 20)}" for group in fitted.groups
    ]
    return [
        printable(line)
        for line in (
            *lines,
            *[f"label: {listing(fitted.classes or (), 20)}"] * bool(fitted.classes),
        )
    ]


def _without_credentials(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _without_credentials(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_without_credentials(item) for item in node]
    return redacted(node) if isinstance(node, str) else node


def _record(
    request: Request, outcome: Outcome, finisher: Finisher, shards: Sequence[Written]
) -> record.Record:
    inputs, survey, plan = request.inputs, outcome.survey, outcome.plan
    files = []
    for file in inputs.files:
        place, described = file.location, survey.described.get(file.index)
        read = survey.ranges[file.index] if described else range(0)
        sample, tree = (
            inputs.recipe.samples[file.sample].name,
            described.tree if described else None,
        )
        span, skipped = (read.start, read.stop), survey.skipped.get(file.index)
        files.append(
            record.RecordedFile(place.path, place.size, place.stamp, sample, tree, span, skipped)
        )
    splits = dict.fromkeys((shard.split for shard in shards), 0)
    for shard in shards:
        splits[shard.split] += shard.events
    features: dict[str, dict[str, record.Losses]] = {group.name: {} for group in plan.specs.groups}
    for (group, feature), counts in zip(
        plan.features, np.sum([s.counts for s in shards], axis=0).tolist(), strict=True
    ):
        features[group.name][feature.name] = record.Losses(*counts)
    names = label_names(plan, outcome.specs)
    by_label = {
        split: {int(k): v for k, v in outcome.summary.under("class", split).items()}
        for split in splits
    }
    return record.Record(
        name=inputs.name,
        created=datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds"),
        partial=request.partial,
        recipe=_without_credentials(inputs.recipe.document),
        files=files,
        cutflow=cutflow(inputs.recipe, plan, outcome.summary, outcome.factors),
        splits=splits,
        empty_splits=outcome.empty_splits(),
        classes={
            split: {
                names.get(label, str(label)): counts.get(label, 0)
                for label in names or sorted(counts)
            }
            for split, counts in by_label.items()
        },
        features=features,
        vocabularies=finisher.vocabularies,
        warnings=[*plan.notes, *outcome.warnings()],
    )
