"""The second look at the scratch files, as tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hep_datasets.building import spill
from hep_datasets.building.runners import Runner
from hep_datasets.building.scratch_layout import ScratchLayout
from hep_datasets.building.tasks import Task, digest, placed
from hep_datasets.schema.example import ExampleSchema
from hep_datasets.transform.second_look import Findings, SecondLook, merged_findings
from hep_datasets.transform.statistics import Statistics

_TASK_BYTES = 64_000_000


@dataclass
class LookResult:
    statistics: Statistics
    value_counts: dict[str, int]
    """The values for quantiles lie in the task's scratch file, in this order, as float64."""


@dataclass(frozen=True)
class LookTask(Task[LookResult]):
    look: SecondLook
    schema: ExampleSchema
    all_bundles_digest: str
    """What the look asks for depends on all the bundles, and not only on this task's."""
    bundles: tuple[spill.Bundle, ...]
    result_type = LookResult

    @property
    def name(self) -> str:
        return f"look-{digest(self.all_bundles_digest, self.bundles)}"

    @property
    def progress(self) -> int:
        return sum(bundle.examples for bundle in self.bundles)

    @property
    def scratch_file(self) -> str:
        return f"{self.name}.values"

    def run(self, work: Path) -> LookResult:
        layout = ScratchLayout(self.schema)
        parts = spill.read_parts(work, self.bundles, high=self.look.last_key + 1)
        findings = merged_findings(
            self.look.findings_in(layout.decode(part), part.keys) for part in parts
        )
        with placed(work, self.scratch_file) as path, path.open("wb") as file:
            for values in findings.quantile_values.values():
                file.write(values.data)
        sizes = {name: len(values) for name, values in findings.quantile_values.items()}
        return LookResult(findings.statistics, sizes)

    def findings(self, work: Path) -> Findings:
        self.check_scratch_file(work)
        result = self.result(work)
        findings = Findings(result.statistics)
        with (work / self.scratch_file).open("rb") as file:
            for name, size in result.value_counts.items():
                findings.quantile_values[name] = np.fromfile(file, np.float64, size)
        return findings


def look_again(
    look: SecondLook,
    schema: ExampleSchema,
    bundles: Sequence[spill.Bundle],
    work: Path,
    runner: Runner,
) -> Findings:
    all_bundles_digest = digest(bundles)
    groups = spill.grouped(bundles, _TASK_BYTES)
    tasks = [LookTask(look, schema, all_bundles_digest, group) for group in groups]
    runner.run(tasks, work, "Fitting")
    return merged_findings(task.findings(work) for task in tasks)
