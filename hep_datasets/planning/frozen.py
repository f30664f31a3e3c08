"""Applying frozen specs: their groups are used, and what the recipe says of them must agree."""

from dataclasses import replace

from hep_datasets.basics.errors import Error, suggestion
from hep_datasets.expressions.syntax import dependencies
from hep_datasets.planning.checker import Checker
from hep_datasets.planning.groups import as_pattern, checked, is_pattern, matching
from hep_datasets.recipe.model import Recipe, Settings, RequestedFeature
from hep_datasets.schema.specs import Feature, Group, SpecsData


def inheriting(recipe: Recipe, specs: SpecsData) -> Recipe:
    """The recipe, with the specs' `rename` and `non_finite` where it does not state its own."""
    samples = [
        replace(
            s,
            rename={
                old: new
                for old, new in specs.rename.items()
                if new not in s.rename.values()
            }
            | s.rename,
        )
        for s in recipe.samples
    ]
    return replace(
        recipe,
        samples=tuple(samples),
        non_finite=recipe.document.get("non_finite", specs.non_finite),
    )


def merged_definitions(recipe: Recipe, specs: SpecsData) -> dict[str, str]:
    texts = [text for group in specs.groups for text in expressions_of(group)]
    used = dependencies(texts, specs.define)
    for name, text in recipe.define.items():
        if name in used and "".join(specs.define.get(name, "").split()) != "".join(
            text.split()
        ):
            raise Error(
                f"define.{name}: the specs were fitted with {specs.define.get(name, 'the branch itself')!r}"
            )
    return specs.define | recipe.define


def expressions_of(group: Group) -> list[str]:
    return [
        *(feature.expression for feature in group.features),
        *group.where,
        *filter(None, [group.sort_by]),
    ]


def frozen_groups(
    recipe: Recipe, specs: SpecsData, checker: Checker, reserved: set[str]
) -> tuple[Group, ...]:
    if recipe.groups and {g.name for g in recipe.groups} != {
        g.name for g in specs.groups
    }:
        raise Error(
            f"inputs: the specs have the groups {', '.join(group.name for group in specs.groups)}"
        )
    groups = []
    for group in specs.groups:
        names = [feature.name for feature in group.features]
        items = tuple(
            as_pattern(item, names)
            for item in recipe.branches
            if item.text not in reserved
        )
        if wanted := next(
            (wanted for wanted in recipe.groups if wanted.name == group.name), None
        ):
            items = wanted.features
            for key in ("kind", "where", "sort_by", "length"):
                if (stated := getattr(wanted, key)) and stated != getattr(group, key):
                    raise Error(
                        f"inputs.{group.name}: the specs were fitted with {key} = {getattr(group, key)!r}"
                    )
        stated_for = _items_by_feature(items, names, group.name, checker)
        for item in recipe.exclude:
            for name in matching(item.text, names):
                if name not in [wanted.text for wanted in items] or not recipe.groups:
                    raise Error(
                        f"{item.key}: the specs have {name!r}, so it cannot be left out"
                    )
        features = []
        for feature in group.features:
            owner = stated_for.get(
                feature.name, RequestedFeature("specs", "", recipe.settings)
            )
            checker.keys[feature.expression] = owner.key
            features.append(_with_settings(feature, owner.settings, owner.key))
        for text in expressions_of(group):
            checker.keys.setdefault(text, "specs")
        groups.append(replace(group, features=tuple(features)))
        for old, new in zip(
            features, checked(groups[-1], checker).features, strict=True
        ):
            if (old.jagged, old.vocabulary is None) != (
                new.jagged,
                new.vocabulary is None,
            ):
                place = checker.schemas.variants[0].place
                raise checker.fail(
                    old.expression,
                    f"{old.name} is of another kind in {place} than in the specs",
                )
    return tuple(groups)


def _items_by_feature(
    items: tuple[RequestedFeature, ...], names: list[str], group: str, checker: Checker
) -> dict[str, RequestedFeature]:
    known = {
        *names,
        *(name.partition("[:, ")[0] for name in names),
        *checker.schemas.names,
    }
    found: dict[str, RequestedFeature] = {}
    last = -1
    for item in items:
        if is_pattern(item, known):
            found = dict.fromkeys(matching(item.text, names), item) | found
            continue
        own = [name for name in names if item.text in (name, name.partition("[:, ")[0])]
        if not own:
            raise Error(
                f"{item.key}: the specs have no {item.text!r} in {group}.{suggestion(item.text, names)}"
            )
        if item.key.startswith("inputs") and names.index(own[0]) < last:
            raise Error(
                f"{item.key}: the specs have the features of {group} in another order"
            )
        last = names.index(own[0])
        found |= dict.fromkeys(own, item)
    if items and (extra := next((name for name in names if name not in found), None)):
        raise Error(
            f"specs: they have {extra!r} in {group}, which the recipe does not ask for"
        )
    return found


def _with_settings(feature: Feature, settings: Settings, key: str) -> Feature:
    """`pad`, `fill`, `clip` and `missing` may change. The scaling is what is frozen."""
    shadowed = set(feature.own) - set(settings.get("own", ())) | (
        {"clip"} if feature.vocabulary is not None else set()
    )
    settings = {name: value for name, value in settings.items() if name not in shadowed}
    stated = tuple(settings.get(name) for name in ("scale", "center", "factor"))
    frozen = (feature.scale, feature.center, feature.factor)
    differs = (
        stated != frozen
        if stated[0] == "manual"
        else stated[0] not in (None, feature.scale)
    )
    if differs and feature.vocabulary is None:
        raise Error(
            f"{key}: the specs scale {feature.name} differently ({feature.scale})"
        )
    return replace(
        feature,
        **{
            name: settings[name]
            for name in ("pad", "fill", "clip", "missing")
            if name in settings
        },
    )
