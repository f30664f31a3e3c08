"""Parsing an expression, and refusing everything outside the language."""

import ast
import functools
import graphlib
import re
import warnings
from collections.abc import Iterable, Mapping
from typing import cast

from hep_datasets.basics import limits
from hep_datasets.basics.errors import Error, suggestion
from hep_datasets.expressions.functions import FUNCTIONS

_OPERATIONS = (ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare)
_NAMES_AND_INDICES = (ast.Name, ast.Load, ast.Subscript, ast.Slice, ast.Tuple)
_LOGIC = (ast.And, ast.Or, ast.Not)
_BITS = (ast.Invert, ast.BitAnd, ast.BitOr, ast.LShift, ast.RShift)
_ARITHMETIC = (ast.UAdd, ast.USub, ast.Add, ast.Sub, ast.Mult, ast.Pow)
_DIVISIONS = (ast.Div, ast.FloorDiv, ast.Mod)
_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_ALLOWED = (
    _OPERATIONS + _NAMES_AND_INDICES + _LOGIC + _BITS + _ARITHMETIC + _DIVISIONS + _COMPARISONS
)
"""With constants and calls, which have checks of their own, this is the whole language."""
_REFUSED = {
    ast.BitXor: "^ is not supported; a power is **",
    ast.IfExp: "if/else is not supported; use where(condition, a, b)",
    ast.Attribute: "attribute access is not allowed",
}

_USUAL_MISTAKE = re.compile(
    r"""
      &&
    | \|\|
    | !(?!=)              # but not !=
    | (?<![=!<>])=(?!=)   # but not ==, !=, <= or >=
    | `
    """,
    re.VERBOSE,
)
_HINTS = {
    "&&": "write and",
    "||": "write or",
    "!": "write not",
    "=": "a comparison is ==",
    "`": "close the backtick",
}

_QUOTED = re.compile(
    r"""
      (?P<text> "[^"]*" | '[^']*' )
    | ` (?P<name> (?:[^`]|``)+ ) `    # a backtick in a name is doubled
    """,
    re.VERBOSE,
)
_STAND_IN = "quoted__"
_CACHED_EXPRESSIONS = 16384


class NotAnExpressionError(Error):
    """The text does not parse, and so may still be a pattern."""


@functools.lru_cache(maxsize=_CACHED_EXPRESSIONS)
def parse(text: str) -> ast.expr:
    """A checked tree, in which backticked and dotted names are plain `Name`s."""
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise Error(f"an expression may have at most {limits.EXPRESSION_CHARACTERS:,} characters")
    source, backticked = _without_backticks(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError) as error:
        if "nested" in str(error):
            raise _too_deep() from None
        raise NotAnExpressionError(f"{text!r} is not a valid expression{_hint(source)}") from None
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    if _depth(tree) > limits.EXPRESSION_DEPTH:
        raise _too_deep()
    return cast("ast.expr", _SyntaxChecker(backticked).visit(tree))


def _without_backticks(text: str) -> tuple[str, dict[str, str]]:
    """One line that Python can parse, and the backticked name that each stand-in in it replaces."""
    backticked: dict[str, str] = {}

    def replacement(quoted: re.Match[str]) -> str:
        if quoted["text"]:
            return quoted["text"]
        stand_in = f"{_STAND_IN}{len(backticked)}"
        backticked[stand_in] = quoted["name"].replace("``", "`")
        return f" {stand_in} "

    source = _QUOTED.sub(replacement, text)
    one_line = re.sub(r"[\r\n]", " ", source).strip()
    return one_line, backticked


def _hint(source: str) -> str:
    mistake = _USUAL_MISTAKE.search(source)
    if not mistake:
        return ""
    return f": {_HINTS[mistake[0]]}"


def _too_deep() -> Error:
    return Error(
        f"an expression may be nested at most {limits.EXPRESSION_DEPTH} deep; "
        "name its parts in define"
    )


def _depth(tree: ast.AST) -> int:
    """Counted level by level, because recursion could not reach the bottom of a deep tree."""
    depth = 0
    level = [tree]
    while level:
        depth += 1
        next_level: list[ast.AST] = []
        for node in level:
            next_level.extend(ast.iter_child_nodes(node))
        level = next_level
    return depth


class _SyntaxChecker(ast.NodeTransformer):
    """Refuses what the language lacks, and makes a plain `Name` of every kind of name."""

    def __init__(self, backticked: Mapping[str, str]) -> None:
        self._backticked = backticked

    def visit(self, node: ast.AST) -> ast.AST:
        name = self._name(node)
        if name:
            return ast.Name(name, ast.Load())
        if isinstance(node, ast.Constant):
            if not isinstance(node.value, int | float | str):
                raise Error(f"{node.value!r} is not a number or a text")
            return node
        if isinstance(node, ast.Call):
            return self._call(node)
        if type(node) in _REFUSED:
            raise Error(_REFUSED[type(node)])
        if not isinstance(node, _ALLOWED):
            raise Error(f"{type(node).__name__} syntax is not allowed in an expression")
        if isinstance(node, ast.Compare):
            _refuse_missing_parentheses(node)
        return self.generic_visit(node)

    def _name(self, node: ast.AST) -> str | None:
        """The name that a node spells, if any. `Jet.PT` is one name, to look up in the branches."""
        if isinstance(node, ast.Name):
            return self._backticked.get(node.id, node.id)
        if isinstance(node, ast.Attribute) and not node.attr.startswith("__"):
            owner = self._name(node.value)
            if owner:
                return f"{owner}.{node.attr}"
        return None

    def _call(self, node: ast.Call) -> ast.Call:
        name = self._name(node.func)
        if not name:
            raise Error(f"{ast.unparse(node.func)!r} is not one of the allowed functions.")
        if name not in FUNCTIONS or not isinstance(node.func, ast.Name):
            hint = suggestion(name.rpartition(".")[2], FUNCTIONS)
            raise Error(f"{name!r} is not one of the allowed functions.{hint}")
        counts = FUNCTIONS[name].arguments
        if node.keywords or len(node.args) not in counts:
            accepted = " or ".join(str(count) for count in counts)
            raise Error(f"{name}() takes {accepted} arguments, without names")
        node.args = [self.visit(argument) for argument in node.args]  # type: ignore[misc]
        return node


def _refuse_missing_parentheses(comparison: ast.Compare) -> None:
    """Python reads `x > 1 & y < 2` as `x > (1 & y) < 2`, which nobody means."""
    for middle in comparison.comparators[:-1]:
        if isinstance(middle, ast.BinOp) and isinstance(middle.op, ast.BitAnd | ast.BitOr):
            raise Error(
                "& and | bind tighter than comparisons; write (a > 1) & (b < 2), or use and/or"
            )


@functools.lru_cache(maxsize=_CACHED_EXPRESSIONS)
def names_in(text: str) -> tuple[str, ...]:
    """The branches and definitions that an expression mentions itself, each once."""
    nodes = list(ast.walk(parse(text)))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    names = [node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in called]
    return tuple(dict.fromkeys(names))


def dependencies(texts: Iterable[str], define: Mapping[str, str]) -> list[str]:
    """Every name that the expressions rest on, each definition after those it uses."""
    pending: list[str] = []
    for text in texts:
        pending.extend(names_in(text))
    uses: dict[str, tuple[str, ...]] = {}
    for name in pending:  # which grows, as definitions bring in more names
        if name in uses:
            continue
        uses[name] = ()
        if name in define:
            uses[name] = names_in(define[name])
            pending.extend(uses[name])
    if not any(uses.values()):
        return list(uses)
    try:
        return list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(reversed(error.args[1]))
        raise Error(f"definitions refer to each other in a cycle: {cycle}") from None


def branches_in(texts: Iterable[str], define: Mapping[str, str]) -> list[str]:
    """The names that the expressions rest on and that are not definitions."""
    return [name for name in dependencies(texts, define) if name not in define]


def is_branch(text: str, define: Mapping[str, str]) -> bool:
    """Whether an expression is nothing but a branch's name."""
    tree = parse(text)
    return isinstance(tree, ast.Name) and tree.id not in define
