"""Pass 2 on a batch: packed events to whole examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hep_datasets.basics.arrays import Array, Batch, Column, Layout
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import word_code
from hep_datasets.planning.plan import Plan
from hep_datasets.recipe.files import InputFile
from hep_datasets.schema.branches import TEXT
from hep_datasets.schema.specs import SpecsData
from hep_datasets.transform.fitting import vocabulary
from hep_datasets.transform.inputs import positions
from hep_datasets.transform.packing import LABEL, ORIGIN_FILE, WEIGHT, Form, Packed
from hep_datasets.transform.padding import Padder
from hep_datasets.transform.statistics import Summary
from hep_datasets.transform.weighting import balance_factors

TRAIN_WEIGHT = "train_weight"


@dataclass(frozen=True)
class Finisher:
    specs: SpecsData
    form: Form
    vocabularies: dict[str, tuple[str, ...]]
    """For the label and the observers that are text. They are stored as positions in these, and null as -1."""
    file_factors: Array
    balance: dict[str, dict[int, float]]
    ragged: bool

    @classmethod
    def of(
        cls,
        plan: Plan,
        specs: SpecsData,
        summary: Summary,
        files: Sequence[InputFile],
        factors: Sequence[float],
    ) -> "Finisher":
        vocabularies = {
            item.name: vocabulary(summary, item.name)
            for item in plan.observers
            if item.dtype == TEXT
        }
        if plan.label and plan.label.dtype == TEXT:
            vocabularies[LABEL] = specs.classes or ()
        file_factors = np.array([factors[file.sample] for file in files])
        balance = balance_factors(plan, summary, factors, label_names(plan, specs))
        return cls(specs, Form.of(plan), vocabularies, file_factors, balance, plan.ragged)

    @property
    def layout(self) -> Layout:
        columns = [
            column for group in self.specs.groups for column in group.stored(ragged=self.ragged)
        ]
        columns += [
            Column(name, values.dtype.name)
            for name, values in self._exact(np.empty(0, self.form.head), "").items()
        ]
        return tuple(sorted(columns))

    def examples(self, events: Packed, split: str, padder: Padder) -> Batch:
        return padder.inputs(events) | self._exact(events.heads(self.form), split)

    def _exact(self, heads: Array, split: str) -> Batch:
        batch = {name: np.ascontiguousarray(heads[name]) for name in heads.dtype.names or ()}
        weights: Batch = {}
        if WEIGHT in batch:
            weights[WEIGHT] = batch[WEIGHT] * self.file_factors[batch[ORIGIN_FILE]]
        if self.balance:
            labels, inverse = np.unique(batch[LABEL], return_inverse=True)
            factors = np.array([self.balance[split][int(label)] for label in labels], np.float64)
            weights[TRAIN_WEIGHT] = weights.get(WEIGHT, 1) * factors[inverse]
        for name, values in weights.items():
            if (np.abs(values) > np.finfo(np.float32).max).any():
                raise Error(f"{name}: a value is too large for a float32")
            batch[name] = values.astype(np.float32)
        for name, words in self.vocabularies.items():
            batch[name] = np.nan_to_num(positions(batch[name], words), nan=-1).astype(np.int64)
        return batch


def label_names(plan: Plan, specs: SpecsData) -> dict[int, str]:
    """The class of each label as pass 1 counts it."""
    is_text = plan.label and plan.label.dtype == TEXT
    return {
        int(word_code(name)) if is_text else index: name
        for index, name in enumerate(specs.classes or ())
    }
