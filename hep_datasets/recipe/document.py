"""From a YAML file or a dict to plain data that the schema accepts."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import jsonschema
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.tokens import TagToken

from hep_datasets.basics import limits
from hep_datasets.basics.errors import Error, reading, suggestion

_PATH_KEYS = {"files", "specs", "rename", "csv"}


def read_yaml(path: Path) -> Any:
    with reading(path, "not valid YAML"):
        if path.stat().st_size > limits.RECIPE_BYTES:
            raise Error(
                f"a recipe may be at most {limits.RECIPE_BYTES >> 20} MB; put long file lists in a .txt file"
            )
        try:
            document = YAML(typ="safe", pure=True).load(data := path.read_bytes())
        except YAMLError as error:
            raise Error(_yaml_problem(error)) from None
        for token in YAML(typ="safe", pure=True).scan(data):
            _refuse_slip(token)
        return document


def _refuse_slip(token: Any) -> None:
    """Two slips that are valid YAML, and would make another valid expression."""
    start = token.start_mark
    written = start.buffer[start.pointer : token.end_mark.pointer]
    if isinstance(token, TagToken) and written == "!":
        raise Error(f"line {start.line + 1}: YAML drops a leading !; write not")
    if getattr(token, "plain", False) and re.search(r"[\r\n]\s*- ", written):
        raise Error(
            f"line {start.line + 1}: YAML joins the item below to this one, because it is indented further; "
            "align them, or put a subtraction that spans lines in quotes"
        )


def _yaml_problem(error: Any) -> str:
    mark, problem = getattr(error, "problem_mark", None), str(getattr(error, "problem", ""))
    if not mark:
        return f"not valid YAML: {' '.join(str(error).split())}. Save it as UTF-8."
    hint = ""
    if "'\\t'" in problem:
        hint = " Indent with spaces, not tabs."
    elif re.search(r"alias|expected ',' or|alphabetic or numeric|cannot start any token", problem):
        hint = " Put quotes around a pattern or an expression that has *, [ ] or a backtick in it."
    return f"line {mark.line + 1}: {problem}.{hint}"


def key_path(parts: Iterable[str | int]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts).lstrip(
        "."
    )


def checked(document: Any) -> dict[str, Any]:
    """A plain copy of the recipe, or an `Error` that starts with the key path."""
    plain: dict[str, Any] = _plain(document, (), [limits.RECIPE_VALUES])
    schema = json.loads(resources.files(__package__).joinpath("schema.json").read_bytes())
    errors = jsonschema.Draft202012Validator(schema).iter_errors(plain)
    if error := min(
        errors, key=lambda error: error.validator != "additionalProperties", default=None
    ):
        raise _at(error.absolute_path, _explained(error))
    return plain


def _at(path: Iterable[str | int], message: str) -> Error:
    return Error(": ".join(filter(None, [key_path(path), message])))


def _plain(value: Any, path: tuple[str | int, ...], budget: list[int]) -> Any:
    """`budget` counts down, because YAML's aliases let a short file stand for a huge one."""
    budget[0] -= 1
    if budget[0] < 0 or len(path) > 16:
        raise _at(
            path[:2], f"a recipe may hold at most {limits.RECIPE_VALUES:,} values, nested 16 deep"
        )
    if isinstance(value, Mapping):
        _refuse_split([text for pair in value.items() for text in pair], path)
        return {str(key): _plain(item, (*path, str(key)), budget) for key, item in value.items()}
    if isinstance(value, list | tuple):
        _refuse_split(list(value), path)
        return [_plain(item, (*path, index), budget) for index, item in enumerate(value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, int) and value.bit_length() > 64:
        raise _at(path, "a whole number must fit in 64 bits")
    return value.item() if hasattr(value, "item") and not getattr(value, "ndim", 0) else value


def _refuse_split(items: list[Any], path: tuple[str | int, ...]) -> None:
    balances = [
        (text, text.count("(") - text.count(")")) for text in items if isinstance(text, str)
    ]
    opened = [text for text, balance in balances if balance > 0]
    if opened and any(balance < 0 for _, balance in balances) and not _PATH_KEYS.intersection(path):
        raise _at(
            path,
            f"YAML has split the expression that starts {opened[0]!r} at a comma; put it in quotes",
        )


def _explained(error: Any) -> str:
    value, schema = error.instance, error.schema
    if error.validator == "additionalProperties":
        key = next(key for key in value if key not in schema["properties"])
        hint = (
            suggestion(key, schema["properties"])
            or f" The keys here are {', '.join(schema['properties'])}."
        )
        return f"unknown key {key!r}.{hint}"
    if error.validator == "required":
        return str(error.message).replace("is a required property", "is required")
    got = "nothing" if value is None else repr(value)[:80]
    if error.validator == "enum":
        return f"expected one of {', '.join(schema['enum'])}, got {got}.{suggestion(str(value), schema['enum'])}"
    hint = " Write it as .nan." if str(value).lower() == "nan" else ""
    return f"expected {schema.get('title', 'a list that is not empty')}, got {got}.{hint}"
