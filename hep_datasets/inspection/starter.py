"""`init`: a commented recipe that builds as it stands."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from hep_datasets.basics.messages import listing
from hep_datasets.building.request import legal_name
from hep_datasets.inspection.choosing import EVENTS_READ, Choice, choose
from hep_datasets.inspection.files import File
from hep_datasets.schema.collections import by_collection

_WIDTH = 110
_ENOUGH_TO_SPLIT = 100
_MOMENTUM = re.compile(r"(^|[._])pt$", re.IGNORECASE)

_ADVICE = """
# For several classes, replace files with samples, and give each a label:
# samples:
#   signal: {files: ["signal/*.root"], label: signal}
#   background: {files: ["background/*.root"], label: background}
# Or take the label from the events, and cut on them:
# label: is_signal
# select: ["MET_pt > 30"]

scale: standard  # or minmax, robust, none; a group or a feature can have its own
# missing: [-999]  # values that stand for no value; hep-datasets report finds likely ones"""


def starter_recipe(file: File, path: str, name: str | None) -> str:
    """`path` is how the recipe names the file."""
    described = file.describe(file.main_tree())
    choice = choose(file.location, described)
    lines = [
        f"# A starter recipe for a file of {described.entries:,} events. It builds as it stands; trim it to taste.",
        f"name: {_scalar(legal_name(name or PurePath(file.location.name.removesuffix('.gz')).stem))}",
        f"files: [{_scalar(path)}]  # paths, globs, URLs and .txt lists",
        *([f"tree: {_scalar(described.tree)}"] if described.tree else []),
        "# These keep an event in its split when files move. With none, the file's name and the entry do.",
        f"identifiers: [{', '.join(map(_scalar, choice.identifiers))}]",
        f"{'# ' * (described.entries < _ENOUGH_TO_SPLIT)}splits: {{train: 0.8, validation: 0.1, test: 0.1}}",
        _ADVICE,
        "",
        "# Each length holds 99% of the first events whole. It can also be max, or a percentile such as p99.9.",
        "inputs:",
        *_groups(choice, min(described.entries, EVENTS_READ)),
    ]
    lines += ["", "# Left out:"] * bool(choice.left_out)
    for reason, names in choice.left_out.items():
        wholes = [
            f"{collection} ({len(members)})" if collection else name
            for collection, members in by_collection(names).items()
            for name in (members[:1] if collection else members)
        ]
        lines += _wrapped(
            re.split(r"(?<=,) ", _escaped(f"{reason}: {listing(wholes, 20)}")), "#   ", "#     "
        )
    return "\n".join(lines) + "\n"


def _groups(choice: Choice, events: int) -> Iterator[str]:
    taken = set()
    if choice.flat:
        taken.add("event")
        yield "  event:  # one row per event"
        yield from _features("vector", choice.flat)
    for collection in choice.collections:
        name = (
            re.sub(r"\W+", "_", collection.name, flags=re.ASCII)
            .strip("_")
            .removesuffix("AuxDyn")[:60]
        )
        name = name if name[:1].isalpha() else f"objects{name}"
        while name in taken or name.endswith("_mask"):
            name += "_list"
        taken.add(name)
        yield f"  {_scalar(name)}:  # one row per object"
        yield from _features("objects", collection.branches)
        momentum = next(filter(_MOMENTUM.search, collection.branches), "")
        if re.fullmatch(r"[A-Za-z]\w*(\.[A-Za-z]\w*)?", momentum, re.ASCII):
            yield f"    sort_by: -{momentum}"
        yield f"    length: {collection.length}  # longest in {events:,} events: {collection.longest:,}"


def _features(kind: str, names: list[str]) -> Iterator[str]:
    words = [f"{_scalar(name)}," for name in names]
    words[0] = f"[{words[0]}"
    words[-1] = f"{words[-1][:-1]}]"
    return _wrapped([f"{kind}: {words[0]}", *words[1:]], "    ", "      ")


def _wrapped(words: Iterable[str], first: str, later: str) -> Iterator[str]:
    """Unlike `textwrap`, this never breaks inside a quoted name."""
    line, *rest = words
    line = first + line
    for word in rest:
        if len(line) + len(word) < _WIDTH:
            line += f" {word}"
        else:
            yield line
            line = later + word
    yield line


def _scalar(text: str) -> str:
    """YAML that reads back as this very text."""
    if re.fullmatch(r"[A-Za-z/][\w./-]*", text, re.ASCII) and not re.fullmatch(
        r"(?i)true|false|null", text
    ):
        return text
    return '"' + _escaped(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _escaped(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
