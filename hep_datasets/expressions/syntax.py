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

_ALLOWED = (
    *(
        ast.BoolOp,
        ast.BinOp,
        ast.UnaryOp,
        ast.Compare,
        ast.Subscript,
        ast.Slice,
        ast.Tuple,
        ast.Name,
        ast.Load,
    ),
    *(
        ast.And,
        ast.Or,
        ast.Not,
        ast.Invert,
        ast.UAdd,
        ast.USub,
        ast.BitAnd,
        ast.BitOr,
        ast.LShift,
        ast.RShift,
    ),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
    *(ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)
_REFUSED = {
    ast.BitXor: "^ is not supported; a power is **",
    ast.IfExp: "if/else is not supported; use where(condition, a, b)",
    ast.Attribute: "attribute access is not allowed",
}
_HINTS = {
    "&&": "write and",
    "||": "write or",
    "!": "write not",
    "=": "a comparison is ==",
    "`": "close the backtick",
}
_QUOTED = re.compile(r"""("[^"]*"|'[^']*')|`((?:[^`]|``)+)`""")
_STAND_IN = "quoted__"


class NotAnExpressionError(Error):
    """The text does not parse, and so may still be a pattern."""


@functools.lru_cache(maxsize=16384)
def parse(text: str) -> ast.expr:
    """A checked tree, in which backticked and dotted names are plain `Name`s."""
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise Error(f"an expression may have at most {limits.EXPRESSION_CHARACTERS:,} characters")
    names: dict[str, str] = {}

    def stand_in(found: re.Match[str]) -> str:
        if found[1]:
            return found[1]
        names[name := f"{_STAND_IN}{len(names)}"] = found[2].replace("``", "`")
        return f" {name} "

    source = re.sub(r"[\r\n]", " ", _QUOTED.sub(stand_in, text)).strip()
    too_deep = Error(
        f"an expression may be nested at most {limits.EXPRESSION_DEPTH} deep; name its parts in define"
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError) as error:
        if "nested" in str(error):
            raise too_deep from None
        found = re.search(r"&&|\|\||!(?!=)|(?<![=!<>])=(?!=)|`", source)
        hint = f": {_HINTS[found[0]]}" if found else ""
        raise NotAnExpressionError(f"{text!r} is not a valid expression{hint}") from None
    except (RecursionError, MemoryError):
        raise too_deep from None
    if _depth(tree) > limits.EXPRESSION_DEPTH:
        raise too_deep
    return cast("ast.expr", _Checker(names).visit(tree))


def _depth(tree: ast.AST) -> int:
    level, depth = [tree], 0
    while level:
        level, depth = [child for node in level for child in ast.iter_child_nodes(node)], depth + 1
    return depth


class _Checker(ast.NodeTransformer):
    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names

    def visit(self, node: ast.AST) -> ast.AST:
        if name := self._name(node):
            return ast.Name(name, ast.Load())
        if isinstance(node, ast.Constant):
            if not isinstance(node.value, int | float | str):
                raise Error(f"{node.value!r} is not a number or a text")
            return node
        if isinstance(node, ast.Call):
            return self._call(node)
        if not isinstance(node, _ALLOWED):
            raise Error(
                _REFUSED.get(
                    type(node), f"{type(node).__name__} syntax is not allowed in an expression"
                )
            )
        if isinstance(node, ast.Compare):
            for middle in node.comparators[:-1]:
                if isinstance(middle, ast.BinOp) and isinstance(middle.op, ast.BitAnd | ast.BitOr):
                    raise Error(
                        "& and | bind tighter than comparisons; write (a > 1) & (b < 2), or use and/or"
                    )
        return self.generic_visit(node)

    def _name(self, node: ast.AST) -> str | None:
        """`Jet.PT` is one name, to be looked up among the branches."""
        if isinstance(node, ast.Name):
            return self._names.get(node.id, node.id)
        if (
            isinstance(node, ast.Attribute)
            and not node.attr.startswith("__")
            and (owner := self._name(node.value))
        ):
            return f"{owner}.{node.attr}"
        return None

    def _call(self, node: ast.Call) -> ast.Call:
        name = self._name(node.func)
        if name not in FUNCTIONS or not isinstance(node.func, ast.Name):
            hint = suggestion(name.rpartition(".")[2], FUNCTIONS) if name else ""
            raise Error(
                f"{name or ast.unparse(node.func)!r} is not one of the allowed functions.{hint}"
            )
        counts = FUNCTIONS[name].counts
        if node.keywords or len(node.args) not in counts:
            raise Error(f"{name}() takes {' or '.join(map(str, counts))} arguments, without names")
        node.args = [self.visit(argument) for argument in node.args]  # type: ignore[misc]
        return node


@functools.lru_cache(maxsize=16384)
def names_in(text: str) -> tuple[str, ...]:
    """The branches and definitions that an expression mentions itself."""
    nodes = list(ast.walk(parse(text)))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    return tuple(
        dict.fromkeys(
            node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in called
        )
    )


def dependencies(texts: Iterable[str], define: Mapping[str, str]) -> list[str]:
    """Every name that the expressions rest on, each definition after those it uses."""
    graph: dict[str, tuple[str, ...]] = {}
    pending = [name for text in texts for name in names_in(text)]
    for name in pending:
        if name not in graph:
            graph[name] = names_in(define[name]) if name in define else ()
            pending.extend(graph[name])
    if not any(graph.values()):
        return list(graph)
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        raise Error(
            f"definitions refer to each other in a cycle: {' -> '.join(reversed(error.args[1]))}"
        ) from None


def branches_in(texts: Iterable[str], define: Mapping[str, str]) -> list[str]:
    return [name for name in dependencies(texts, define) if name not in define]


def is_branch(text: str, define: Mapping[str, str]) -> bool:
    return isinstance(tree := parse(text), ast.Name) and tree.id not in define
