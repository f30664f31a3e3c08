"""From the recipe's lists of features to groups of checked expressions."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from hep_datasets.basics.errors import Error, located, suggestion
from hep_datasets.expressions.syntax import NotAnExpressionError, parse
from hep_datasets.planning.checker import Checker
from hep_datasets.planning.schemas import absent, matcher
from hep_datasets.recipe.model import Recipe, RequestedFeature, RequestedGroup
from hep_datasets.schema.branches import TEXT, quoted
from hep_datasets.schema.specs import Feature, Group

DEFAULT_GROUP = "features"
TRUTH = re.compile(
    r"(?:^|[._])n?(?:[Gg]en(?![a-z])|Generator|LHE|HTXS|MC|mc(?![a-z])|Pileup|Particle(?:[._;]|$))"
    r"|Gen[A-Z]|^gen|(?i:truth|weight|(?:hadron|parton)Flavou?r|\.Flavor)|_n[BC]Hadrons"
)
"""Names of generator truth and weights in NanoAOD, Delphes and PHYSLITE, and in files that imitate them."""


def is_pattern(wanted: RequestedFeature, names: Collection[str]) -> bool:
    """An exact name comes first, then an expression, then a pattern."""
    if wanted.is_pattern or wanted.text in names:
        return wanted.is_pattern
    with located(wanted.key):
        try:
            parse(wanted.text)
        except NotAnExpressionError:
            if re.search(r"[*?]", wanted.text):
                return True
            if hint := suggestion(wanted.text, names):
                raise Error(
                    f"{wanted.text!r} is neither a branch nor a valid expression.{hint}"
                ) from None
            raise
    return False


def as_pattern(wanted: RequestedFeature, names: Collection[str]) -> RequestedFeature:
    """For `branches` and `exclude`, which hold no expressions."""
    return replace(
        wanted,
        is_pattern=wanted.text not in names and bool(re.search(r"[*?]", wanted.text)),
    )


class Expander:
    """Turns each wanted item into names and expressions."""

    def __init__(self, recipe: Recipe, checker: Checker, *, labelled: bool) -> None:
        self._checker, self._schemas, self._labelled = (
            checker,
            checker.schemas,
            labelled,
        )
        self._names = {*self._schemas.names, *checker.define}
        self.excluded: set[str] = set()
        for item in () if recipe.specs else recipe.exclude:
            with located(item.key):
                self.excluded.update(self._matches(item.text))

    def _matches(self, pattern: str) -> list[str]:
        if found := self._schemas.matching(pattern):
            return found
        if not re.search(r"[*?]", pattern):
            raise absent(pattern, self._schemas.variants[0])
        stem = pattern.strip("*")
        hint = suggestion(stem, {name[: len(stem)] for name in self._schemas.names})
        raise Error(
            f"the pattern {pattern!r} matches no branch in {self._schemas.variants[0].place}.{hint}"
        )

    def expand(
        self,
        wanted: RequestedFeature,
        leave_out: Collection[str] = (),
        *,
        inputs: bool = True,
    ) -> list[tuple[str, str]]:
        """Pairs of a column's name and its expression."""
        if not is_pattern(wanted, self._names):
            plain = wanted.text in self._names
            found = (
                list(self._components(wanted.text, wanted.key))
                if plain
                else [(wanted.text, wanted.text)]
            )
        else:
            with located(wanted.key):
                names = [
                    name
                    for name in self._matches(wanted.text)
                    if name not in self.excluded
                ]
                usable = [
                    name
                    for name in names
                    if name not in leave_out and self._usable(name)
                ]
                if not usable:
                    place = self._schemas.variants[0].place
                    raise Error(
                        f"of what {wanted.text!r} matches in {place}, nothing numeric is left to use"
                    )
            for name in filter(
                TRUTH.search, usable if inputs and self._labelled else ()
            ):
                message = "a wildcard takes in what looks like generator truth or weights, which can give the label away"
                self._checker.note(f"{message}; exclude them", name)
            found = [
                pair for name in usable for pair in self._components(name, wanted.key)
            ]
        for _, expression in found:
            self._checker.keys[expression] = wanted.key
        return found

    def _usable(self, name: str) -> bool:
        if not (problem := self._schemas.problem(name)) or self._schemas.doubtful(name):
            branch = self._schemas.branch(name)
            if branch.dtype == TEXT:
                problem = "holds text"
            elif branch.depth > 1 and not branch.inner:
                problem = "is doubly jagged"
        if problem:
            self._checker.note(f"a pattern skips each branch that {problem}", name)
        return not problem

    def _components(self, name: str, key: str) -> Iterator[tuple[str, str]]:
        """A list of fixed-size arrays is one feature per position in the array."""
        with located(key):
            inner = (
                0 if name in self._checker.define else self._schemas.branch(name).inner
            )
        if not inner:
            yield name, quoted(name)
        for position in range(inner):
            yield f"{name}[:, {position}]", f"{quoted(name)}[:, {position}]"

    def default_group(self, recipe: Recipe, reserved: Collection[str]) -> Group:
        """One vector: the flat branches by name, then the jagged ones by name."""
        features: dict[str, Feature] = {}
        order = {}
        for item in recipe.branches or (
            RequestedFeature("branches", "*", recipe.settings),
        ):
            if item.text in reserved:
                self._checker.note(
                    "identifiers, labels and weights are left out of the features",
                    item.text,
                )
            elif item.text not in self.excluded:
                for name, expression in self.expand(
                    as_pattern(item, self._names), reserved
                ):
                    features[name] = Feature(name, expression, **item.settings)
                    order[name] = name.partition("[:, ")[0]
        if not features:
            raise Error(
                "branches: exclude, the identifiers, the label and the weight leave nothing"
            )
        group = checked(
            Group(DEFAULT_GROUP, "vector", tuple(features.values())), self._checker
        )
        return replace(
            group,
            features=tuple(
                sorted(group.features, key=lambda f: (f.jagged, order[f.name]))
            ),
        )

    def group(self, wanted: RequestedGroup) -> Group:
        """A feature that is named keeps its own place and settings, even if a pattern matches it too."""
        expanded = [(item, self.expand(item)) for item in wanted.features]
        named = [
            name
            for item, found in expanded
            if not is_pattern(item, self._names)
            for name, _ in found
        ]
        features: dict[str, Feature] = {}
        for item, found in expanded:
            pattern = is_pattern(item, self._names)
            for name, expression in found:
                if name in features and not pattern:
                    raise Error(f"{item.key}: {name!r} is in this group twice")
                if not (pattern and name in named):
                    features.setdefault(
                        name, Feature(name, expression, **item.settings)
                    )
        group = Group(
            wanted.name,
            wanted.kind,
            tuple(features.values()),
            wanted.where,
            wanted.sort_by,
        )
        return checked(replace(group, length=wanted.length or "max"), self._checker)


def checked(group: Group, checker: Checker) -> Group:
    """The group, with which of its features are lists and which are text."""
    features = []
    for feature in group.features:
        text = feature.expression
        found = checker.scope(text, may_lack=feature.fill is not None).value(text)
        if found.depth > 1:
            raise checker.fail(
                text,
                f"{feature.name} is doubly jagged, a list of lists per event; reduce the inner lists, "
                "as in sum(x) or max(x), or pick from them with x[:, 0]",
            )
        words = None if found.words is None else feature.vocabulary or ()
        scaling = (
            {}
            if words is None
            else {"scale": "none", "center": 0.0, "factor": 1.0, "clip": None}
        )
        features.append(
            replace(feature, jagged=bool(found.depth), vocabulary=words, **scaling)
        )  # type: ignore[arg-type]
    if group.kind == "objects":
        if not any(feature.jagged for feature in features):
            raise Error(
                f"inputs.{group.name}.objects: none of these is a list per event; use vector"
            )
        features = [replace(feature, jagged=True) for feature in features]
    for text in filter(None, (*group.where, group.sort_by)):
        found = checker.scope(text).value(text)
        if (
            found.depth > 1
            or found.words is not None
            or (text == group.sort_by and not found.depth)
        ):
            raise checker.fail(
                text, f"{text!r} must give one number or condition per object"
            )
    return replace(group, features=tuple(features))


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """The feature names that a pattern or an exact name stands for, components included."""
    expression = matcher(pattern)
    return [name for name in names if expression.fullmatch(name.partition("[:, ")[0])]
