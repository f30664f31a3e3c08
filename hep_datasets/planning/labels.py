"""What is stored beside the inputs: labels, weights, identifiers and observers."""

from dataclasses import dataclass

from hep_datasets.basics.errors import Error, suggestion
from hep_datasets.planning.checker import Checker
from hep_datasets.planning.groups import Expander
from hep_datasets.recipe.model import Recipe
from hep_datasets.schema.branches import TEXT, quoted

GENERATOR_WEIGHT = "genWeight"
_USUAL_IDENTIFIERS = ("run", "luminosityBlock", "event")


@dataclass(frozen=True)
class Label:
    """Exactly one of `per_sample`, `expression` and `one_hot` is given."""

    dtype: str
    """Of the value found in pass 1, or `TEXT`."""
    classes: tuple[str, ...] | None = None
    """Known beforehand, except for text without `classes`."""
    per_sample: tuple[float, ...] = ()
    expression: str | None = None
    values: tuple[int, ...] = ()
    """The expression's value for each class."""
    one_hot: tuple[str, ...] = ()
    """In the order of the classes."""

    @property
    def has_classes(self) -> bool:
        return bool(self.classes) or self.dtype == TEXT


@dataclass(frozen=True)
class Weight:
    """Of one sample. `generator` is None without a cross section."""

    expression: str = "1"
    generator: str | None = None


@dataclass(frozen=True)
class Exact:
    """A value per event that is stored as it is."""

    name: str
    expression: str
    dtype: str


def label_of(recipe: Recipe, checker: Checker, frozen: tuple[str, ...] | None) -> Label | None:
    classes = tuple(map(str, recipe.classes)) if recipe.classes else frozen
    if frozen and classes != frozen:
        raise Error(f"classes: the specs have {list(frozen)}")
    texts = (recipe.label,) if isinstance(recipe.label, str) else recipe.label or ()
    label = None
    if recipe.specs and not all(map(checker.available, texts)):
        checker.note(
            "these files lack the branches for it, so with frozen specs this is left out", "label"
        )
    elif isinstance(recipe.label, str):
        label = _by_expression(recipe.label, classes, checker)
    elif recipe.label:
        for text in recipe.label:
            checker.scope(text).passes(text)
        if sorted(classes := classes or tuple(sorted(recipe.label))) != sorted(set(recipe.label)):
            raise Error(
                "classes: with one-hot labels it must list each of them once, in the order to number them"
            )
        label = Label("int64", classes, one_hot=classes)
    elif recipe.samples[0].label is not None:
        label = _by_sample(recipe, classes)
    elif recipe.classes and not recipe.specs:
        raise Error("classes: the recipe has no label")
    for name in label.classes or () if label else ():
        check_class_name(name)
    if recipe.balance and not (label or recipe.specs):
        raise Error("balance: the recipe has no label")
    if recipe.balance and label and label.dtype.startswith("float"):
        raise Error("balance: it needs classes or whole numbers as labels")
    return label


def is_class_name(name: str) -> bool:
    """TFDS keeps the names one to a line, and trims them."""
    return name == name.strip() and name.isprintable() and bool(name)


def check_class_name(name: str) -> None:
    if not is_class_name(name):
        raise Error(
            f"label: {name!r} cannot name a class: it is empty, has spaces at an end, or cannot be printed"
        )


def _class_values(classes: tuple[str, ...]) -> tuple[int, ...]:
    """Classes that are all whole numbers are the label's values. Names stand for 0, 1, 2 and so on."""
    numeric = all(name.lstrip("-").isdecimal() for name in classes)
    return tuple(map(int, classes)) if numeric else tuple(range(len(classes)))


def _by_sample(recipe: Recipe, classes: tuple[str, ...] | None) -> Label:
    labels = [sample.label for sample in recipe.samples]
    if isinstance(labels[0], str):
        classes = classes or tuple(sorted(set(map(str, labels))))
    elif not classes:
        whole = all(isinstance(label, int) for label in labels)
        return Label("int64" if whole else "float64", per_sample=tuple(labels))  # type: ignore[arg-type]
    known = classes if isinstance(labels[0], str) else _class_values(classes)
    for sample in recipe.samples:
        if sample.label not in known:
            hint = suggestion(str(sample.label), classes)
            raise Error(
                f"{sample.key}label: {sample.label!r} is not one of the classes {list(classes)}.{hint}"
            )
    return Label("int64", classes, per_sample=tuple(known.index(label) for label in labels))


def _by_expression(text: str, classes: tuple[str, ...] | None, checker: Checker) -> Label:
    found = checker.scope(text).flat(text)
    if found.words is not None:
        return Label(TEXT, classes, expression=text)
    if classes:
        return Label("int64", classes, expression=text, values=_class_values(classes))
    return Label(found.values.dtype.name, expression=text)


def weights_of(recipe: Recipe, checker: Checker) -> tuple[Weight, ...] | None:
    stated = [text for sample in recipe.samples if (text := sample.weight)]
    if recipe.specs and not all(map(checker.available, stated)):
        checker.note(
            "these files lack the branches for it, so with frozen specs this is left out", "weight"
        )
        return None
    if not stated and not any(sample.cross_section for sample in recipe.samples):
        return None
    weights = []
    for index, sample in enumerate(recipe.samples):
        generator = None
        if sample.cross_section:
            has_it = any(
                GENERATOR_WEIGHT in v.schema for v in checker.schemas.variants if v.sample == index
            )
            generator = recipe.generator_weight or (GENERATOR_WEIGHT if has_it else "1")
            checker.keys.setdefault(generator, "generator_weight")
            if generator != "1" and generator in (sample.weight or "").replace("*", " ").split():
                checker.note(
                    f"cross_section already multiplies by {generator}, which weight does again in",
                    sample.name,
                )
        weights.append(Weight(sample.weight or "1", generator))
        for text in filter(None, (weights[-1].expression, generator)):
            checker.scope(text, sample=index).number(text)
    return tuple(weights)


def identifiers_of(recipe: Recipe, checker: Checker, marked: list[str]) -> tuple[Exact, ...]:
    """`marked` are those that the files themselves call their index."""
    schemas = checker.schemas
    names = recipe.identifiers
    if names is None:
        usual = [name for name in dict.fromkeys([*_USUAL_IDENTIFIERS, *marked]) if name in schemas]
        readable = [(name, schemas.branch(name)) for name in usual if not schemas.problem(name)]
        names = tuple(
            name for name, branch in readable if not branch.depth and branch.dtype != TEXT
        )
    found = []
    for index, name in enumerate(dict.fromkeys(names)):
        text = quoted(name)
        checker.keys[text] = f"identifiers[{index}]" if recipe.identifiers else "identifiers"
        value = checker.scope(text).value(text)
        if value.depth or value.words is not None or "/" in name:
            advice = f"; for a list of one, define a name as {name}[0]" if value.depth else ""
            raise checker.fail(
                text, f"{name} is not one number per event, under a name without /{advice}"
            )
        found.append(Exact(f"ids/{name}", text, value.values.dtype.name))
    return tuple(found)


def observers_of(recipe: Recipe, checker: Checker, expander: Expander) -> tuple[Exact, ...]:
    found = {}
    for item in recipe.observers:
        for name, text in expander.expand(item, inputs=False):
            if "/" in name:
                raise Error(
                    f"{item.key}: a name cannot have / in it; give {name!r} a name in define"
                )
            value = checker.scope(text).flat(text)
            dtype = TEXT if value.words is not None else value.values.dtype.name
            if value.missing is not None and value.values.dtype.kind != "f":
                dtype = "float64"  # so that a missing value can be NaN
            found[name] = Exact(f"observers/{name}", text, dtype)
    return tuple(found.values())
