"""The values that are stored exactly: origin, identifiers, observers, label and weight."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.expressions.scope import Scope
from hep_datasets.planning.labels import Exact, Label
from hep_datasets.planning.plan import Plan
from hep_datasets.recipe.files import InputFile
from hep_datasets.schema.branches import TEXT
from hep_datasets.transform.conforming import exactly
from hep_datasets.transform.inputs import positions
from hep_datasets.transform.packing import LABEL, ORIGIN_ENTRY, ORIGIN_FILE, WEIGHT, Form
from hep_datasets.transform.statistics import Summary


@dataclass(frozen=True)
class Origin:
    """The entry numbers of some events, to say which one is at fault."""

    entries: Array

    def refuse(self, bad: Array, message: str) -> None:
        if bad.any():
            raise Error(f"{message} (entry {self.entries[bad][0]})")


def present_words(codes: Array, words: Mapping[float, str]) -> list[str]:
    return [words[code] for code in np.unique(codes[np.isfinite(codes)]).tolist()]


def heads_of(
    plan: Plan,
    form: Form,
    file: InputFile,
    scope: Scope,
    origin: Origin,
    weights: Array | None,
    summary: Summary,
) -> Array:
    heads = np.empty(scope.events, form.head)
    heads[ORIGIN_FILE], heads[ORIGIN_ENTRY] = file.index, origin.entries
    for item in (*plan.identifiers, *plan.observers):
        heads[item.name] = _exact(item, scope, origin, summary)
    if plan.label:
        heads[LABEL] = _labels(plan.label, file.sample, scope, origin, summary)
    if plan.weights and weights is not None:
        with scope.blaming(plan.weights[file.sample].expression):
            origin.refuse(
                ~np.isfinite(weights),
                "the weight is missing or not finite; cut, or set non_finite to drop",
            )
        heads[WEIGHT] = weights
    return heads


def _exact(item: Exact, scope: Scope, origin: Origin, summary: Summary) -> Array:
    found = scope.value(item.expression)
    with scope.blaming(item.expression):
        values = (
            found.values if item.dtype == TEXT else exactly(found.values, item.dtype, item.name)
        )
        if (
            found.missing is not None
            and values.dtype.kind == "f"
            and not item.name.startswith("ids/")
        ):
            values = np.where(found.missing, np.nan, values)
        elif found.missing is not None:
            advice = "cut on isfinite(x), or define a name as where(isfinite(x), x, -1)"
            origin.refuse(found.missing, f"{item.name} is null, which cannot be stored; {advice}")
        if item.name.startswith("ids/") and values.dtype == np.float64:
            problem = "is held as floats, which cannot tell numbers this large apart; write all its values as integers"
            origin.refuse(np.abs(values) >= 2.0**53, f"{item.name} {problem} of up to 64 bits")
    if found.words is not None:
        summary.add_words(item.name, present_words(values, found.words))
    return values


def _labels(label: Label, sample: int, scope: Scope, origin: Origin, summary: Summary) -> Array:
    """Class numbers, except that text stays as codes until all of it has been seen."""
    if label.per_sample:
        return np.array(label.per_sample[sample])
    if label.one_hot:
        hot = np.stack([scope.passes(text) for text in label.one_hot])
        origin.refuse(
            hot.sum(axis=0) == 0,
            "label: none of the one-hot labels is true; add a class, or cut such events",
        )
        origin.refuse(hot.sum(axis=0) > 1, "label: more than one of the one-hot labels is true")
        return np.asarray(hot.argmax(axis=0))
    assert label.expression
    found = scope.value(label.expression)
    origin.refuse(
        found.unusable(), "label: it is missing or not finite; cut such events with select"
    )
    if found.words is not None:
        summary.add_words(LABEL, present_words(found.values, found.words))
        if label.classes and (unknown := np.isnan(positions(found.values, label.classes))).any():
            word = found.words[found.values[unknown][0]]
            origin.refuse(
                unknown, f"label: {word!r} is not one of the classes {list(label.classes)}"
            )
    if not label.values:
        return found.values
    order = np.argsort(label.values)
    numbers: Array = order[
        np.searchsorted(label.values, found.values, sorter=order).clip(max=len(order) - 1)
    ]
    strays: Array = np.array(label.values)[numbers] != found.values
    if strays.any():
        origin.refuse(
            strays,
            f"label: {found.values[strays][0]} is none of the classes' values {list(label.values)}",
        )
    return np.asarray(numbers)
