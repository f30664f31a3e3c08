"""Warnings of a Σg that makes a sample's yields wrong.

A skim has lost events that its cross section still counts. If Σg is the sum over those that are
left, they stand for the whole cross section, and every yield is too high.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from hep_datasets.planning.input_branches import DescribedFile
from hep_datasets.planning.weights import GENERATOR_WEIGHT
from hep_datasets.transform.exact import UNIT
from hep_datasets.transform.generator_weights import Simulation
from hep_datasets.transform.summary import Counts

_ROUNDING = 1e-3
"""A sum that falls short by less than this share is taken as whole."""
_STANDARD_DEVIATIONS = 5
_MODEL_FLAG = "GenModel_"


@dataclass(frozen=True)
class SkimCheck:
    simulation: Simulation
    counts: Counts
    ranges: Mapping[int, range]
    """The entries that were read, by the index of each file."""

    def warnings(self) -> list[str]:
        simulation = self.simulation
        if not any(self.ranges[index] for index in simulation.summed_files):
            return []
        if simulation.sample.sum_weights:  # which max_events sets aside
            witness = "sum_weights"
            stated = simulation.sample.sum_weights
            share = self._share_by_weights(simulation.generator, simulation.files, stated)
        else:
            witness = "Runs"
            share = self._share_by_runs()
        if share is None:
            return []
        return [
            f"{simulation.sample.key}cross_section: {witness} shows that the files are a skim with "
            f"{100 * share:.3g}% of the generated weight, {self._fault_and_remedy(share)}"
        ]

    def _fault_and_remedy(self, share: float) -> str:
        simulation = self.simulation
        if simulation.runs_used:
            return (
                f"but {len(simulation.summed_files):,} of them have no Runs, and add only the "
                "events that they kept to Σg, so the yields are too high; state the sum before "
                "the skim as sum_weights on the sample"
            )
        fault = (
            f"but Σg is the sum over the events read, because {simulation.why_runs_are_passed_over}"
            f", so the yields are {1 / share:.3g} times too high"
        )
        if simulation.partial:
            cross_section = (simulation.sample.cross_section or 0) * share
            return (
                f"{fault}; read all events, or write cross_section: {cross_section:.6g} meanwhile"
            )
        before_the_skim = float(simulation.sum_of_weights(self.counts)) / share
        return f"{fault}; write sum_weights: {before_the_skim:.9g} on the sample"

    def _share_by_runs(self) -> float | None:
        """What the files with a `Runs` tree have kept, or None if they look whole."""
        files = []
        generated_weights = 0.0
        generated_events = []
        for file, description in self.simulation.files:
            if description.generated:
                files.append((file, description))
                generated_weights += description.generated.sum_weights
                generated_events.append(description.generated.events)
        share = self._share_by_weights(GENERATOR_WEIGHT, files, generated_weights)
        known_counts = [events for events in generated_events if events is not None]
        if not files or len(known_counts) < len(files):
            return share

        # The numbers of events settle whether it is a skim. The weights tell better how much.
        entries = sum(description.entries for _, description in files)
        if not 0 < entries < sum(known_counts):
            return None
        return share or entries / sum(known_counts)

    def _share_by_weights(
        self, expression: str, files: Sequence[DescribedFile], generated: float
    ) -> float | None:
        """The files' sum of a weight over `generated`, or None unless it is clearly less."""
        indexes = [file.index for file, _ in files]
        events_read = sum(len(self.ranges[index]) for index in indexes)
        if not events_read:
            return None
        sums = self.counts.generator_weights.get(expression, {})
        squares = self.counts.generator_squares.get(expression, {})
        sum_read = float(sum(sums.get(index, 0) for index in indexes) * UNIT)
        squares_read = float(sum(squares.get(index, 0) for index in indexes) * UNIT**2)

        # What was read is taken as a random part of the files.
        share_read = events_read / sum(description.entries for _, description in files)
        in_files = sum_read / share_read
        uncertainty = math.sqrt(squares_read * (1 - share_read)) / share_read
        at_most = in_files * (1 + _ROUNDING) + _STANDARD_DEVIATIONS * uncertainty
        if in_files <= 0 or at_most >= generated:
            return None
        return in_files / generated


def warning_of_one_model(simulation: Simulation, branches_read: Collection[str]) -> list[str]:
    """A cross section is for one model of a scan, and `Runs` gave the sum over all of them."""
    sums = simulation.sums_by_model
    picked = [model for model in sums if _MODEL_FLAG + model in branches_read]
    if len(picked) != 1 or len(sums) == 1:
        return []
    (model,) = picked
    return [
        f"{simulation.sample.key}cross_section: Σg is the sum over all {len(sums):,} models, but "
        f"the recipe reads {_MODEL_FLAG}{model}; if the cross section is that model's, write "
        f"sum_weights: {sums[model]:.9g} on the sample"
    ]
