"""The plan: everything that a task needs to know of the recipe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hep_datasets.basics.errors import Error, located
from hep_datasets.expressions.syntax import branches_in, dependencies, names_in
from hep_datasets.planning import labels
from hep_datasets.planning.checker import Checker
from hep_datasets.planning.frozen import expressions_of, frozen_groups, merged_definitions
from hep_datasets.planning.groups import Expander
from hep_datasets.planning.labels import Exact, Label, Weight
from hep_datasets.planning.schemas import Schemas
from hep_datasets.readers.table import Description
from hep_datasets.recipe.files import InputFile
from hep_datasets.recipe.model import Recipe, Splits
from hep_datasets.schema.branches import Schema
from hep_datasets.schema.specs import Feature, Group, SpecsData

TRAIN = "train"


@dataclass(frozen=True)
class Plan:
    source: str
    specs: SpecsData
    """Complete if `frozen`, and otherwise still without statistics."""
    frozen: bool
    branches: Schema
    define: dict[str, str]
    keys: dict[str, str]
    narrow: tuple[bool, ...]
    """For each feature, whether a float32 holds its values exactly."""
    label: Label | None
    weights: tuple[Weight, ...] | None
    balance: bool
    identifiers: tuple[Exact, ...]
    observers: tuple[Exact, ...]
    splits: Splits
    seed: int
    ragged: bool
    notes: tuple[str, ...] = ()

    @property
    def features(self) -> list[tuple[Group, Feature]]:
        return [(group, feature) for group in self.specs.groups for feature in group.features]

    @property
    def steps(self) -> list[str]:
        """The rows of the cutflow."""
        finite = ["finite values"] * (self.specs.non_finite == "drop")
        return [
            "all events",
            *self.specs.select,
            *finite,
            *["in a split"] * bool(self.splits.expressions),
        ]


def make_plan(
    recipe: Recipe, described: Sequence[tuple[InputFile, Description]], frozen: SpecsData | None
) -> Plan:
    """`described` are the files that have events to read."""
    with located(recipe.source):
        if TRAIN not in recipe.splits.names and not frozen:
            raise Error(
                "splits: one must be called train, because the scaling is fitted on it; or give specs"
            )
        schemas = Schemas(recipe, described, frozen.branches if frozen else {})
        checker = Checker(
            schemas, merged_definitions(recipe, frozen) if frozen else recipe.define, recipe.keys
        )
        for text in (*recipe.select, *recipe.splits.expressions):
            checker.scope(text).passes(text)
        label = labels.label_of(recipe, checker, frozen.classes if frozen else None)
        weights = labels.weights_of(recipe, checker)
        marked = [name for _, description in described for name in description.identifiers]
        identifiers = labels.identifiers_of(recipe, checker, marked)
        expander = Expander(recipe, checker, labelled=bool(label))
        observers = labels.observers_of(recipe, checker, expander)

        texts = [item.expression for item in identifiers]
        texts += filter(None, (label.expression, *label.one_hot) if label else ())
        texts += filter(
            None,
            (text for weight in weights or () for text in (weight.expression, weight.generator)),
        )
        reserved = {
            *branches_in(texts, checker.define),
            *(marked if recipe.identifiers is None else ()),
        }
        if frozen:
            groups = frozen_groups(recipe, frozen, checker, reserved)
        else:
            groups = tuple(map(expander.group, recipe.groups)) or (
                expander.default_group(recipe, reserved),
            )
        specs = _specs(
            recipe, groups, checker, label.classes if label else frozen.classes if frozen else None
        )
        _refuse_oversized(specs)
        if recipe.storage == "ragged":
            _refuse_masked_fills(groups, checker)
        plan = Plan(
            source=recipe.source,
            specs=specs,
            frozen=bool(frozen),
            branches=dict(checker.branches),
            define=checker.define,
            keys=checker.keys,
            narrow=tuple(
                _is_narrow(feature, checker) for group in groups for feature in group.features
            ),
            label=label,
            weights=weights,
            balance=recipe.balance and bool(label),
            identifiers=identifiers,
            observers=observers,
            splits=recipe.splits,
            seed=recipe.seed,
            ragged=recipe.storage == "ragged",
            notes=checker.notes(),
        )
        # Unused definitions are checked too, but what they read is not read. Checking one checks those it rests on.
        inner = {name for text in recipe.define.values() for name in names_in(text)}
        for name, text in recipe.define.items():
            if not frozen and name not in inner:
                checker.scope(text, may_lack=True).value(text)
        return plan


def _specs(
    recipe: Recipe, groups: tuple[Group, ...], checker: Checker, classes: tuple[str, ...] | None
) -> SpecsData:
    names = dependencies(
        [*(text for group in groups for text in expressions_of(group)), *recipe.select],
        checker.define,
    )
    return SpecsData(
        groups=groups,
        define={name: checker.define[name] for name in sorted(names) if name in checker.define},
        select=recipe.select,
        non_finite=recipe.non_finite,
        classes=classes,
        branches={
            name: checker.branches[name] for name in sorted(names) if name in checker.branches
        },
        rename={
            old: new
            for old, new in recipe.samples[0].rename.items()
            if new in names and all(sample.rename.get(old) == new for sample in recipe.samples)
        },
    )


def _refuse_oversized(specs: SpecsData) -> None:
    """Lengths that the recipe fixes can be held against the limit before anything is read."""

    def sized(group: Group) -> Group:
        length = group.length if isinstance(group.length, int) else 1
        return replace(
            group,
            features=tuple(replace(f, places=length if f.jagged else 1) for f in group.features),
        )

    replace(specs, groups=tuple(map(sized, specs.groups))).check()


def _refuse_masked_fills(groups: tuple[Group, ...], checker: Checker) -> None:
    for feature in (f for group in groups if group.kind == "vector" for f in group.features):
        if str(feature.fill) not in ("None", str(feature.pad)):
            names = [
                name
                for name in branches_in([feature.expression], checker.define)
                if name in checker.branches
            ]
            if any(
                checker.schemas.lacking(name) and checker.branches[name].dtype != "bool"
                for name in names
            ):
                message = "storage: ragged keeps no masked value, so in a vector the fill for an absent branch must equal pad"
                raise checker.fail(feature.expression, message)


def _is_narrow(feature: Feature, checker: Checker) -> bool:
    text = feature.expression
    return bool(
        np.can_cast(checker.scope(text, may_lack=True).value(text).values.dtype, np.float32)
    )
