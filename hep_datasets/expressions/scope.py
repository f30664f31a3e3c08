"""Evaluating expressions on a chunk of events. On a chunk of no events, this checks them."""

import ast
import contextlib
import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error, located
from hep_datasets.columns.jagged import Chunk, Jagged, take_events, word_code
from hep_datasets.expressions import operators
from hep_datasets.expressions.broadcast import LengthsDifferError, collections_differ, numbers
from hep_datasets.expressions.functions import FUNCTIONS
from hep_datasets.expressions.syntax import dependencies, parse

CONSTANTS: dict[str, float | bool] = {"pi": math.pi, "true": True, "false": False}


class Scope:
    """The branches of `events` events. `keys` says where in the recipe an expression stands, for errors."""

    def __init__(
        self, chunk: Chunk, events: int, define: Mapping[str, str], keys: Mapping[str, str]
    ) -> None:
        self.events = events
        self._chunk, self._define, self._keys = chunk, define, keys
        self._defined: Chunk = {}

    def take(self, rows: Array) -> "Scope":
        """The scope of some events, given in ascending order."""
        if len(rows) == self.events:
            return self
        return Scope(take_events(self._chunk, rows), len(rows), self._define, self._keys)

    def blaming(self, text: str) -> contextlib.AbstractContextManager[None]:
        return located(self._keys.get(text, text))

    def value(self, text: str) -> Jagged:
        tree = parse(text)
        if isinstance(tree, ast.Name) and tree.id in self._chunk and tree.id not in self._define:
            return self._chunk[tree.id]
        with np.errstate(all="ignore"):
            for name in dependencies([text], self._define):
                if name in self._define and name not in self._defined:
                    with self.blaming(self._define[name]):
                        self._defined[name] = self._node(parse(self._define[name]))
            with self.blaming(text):
                return self._per_event(self._node(tree))

    def flat(self, text: str) -> Jagged:
        """An expression that must give one value per event."""
        found = self.value(text)
        if found.depth:
            with self.blaming(text):
                raise Error(
                    f"{text.strip('`')!r} is a list per event; reduce it with any(), sum() or the like, or index it"
                )
        return found

    def number(self, text: str) -> Array:
        """One float64 per event, and NaN where it is missing."""
        found = self.flat(text)
        with self.blaming(text):
            values = numbers(found).astype(np.float64)
        return values if found.missing is None else np.where(found.missing, np.nan, values)

    def passes(self, text: str) -> Array:
        found = self.flat(text)
        with self.blaming(text):
            return operators.condition(found).truth()

    def conditions(self, text: str) -> list[bool]:
        """For each index and each count that `text` depends on, whether it is given a condition."""
        self.value(text)
        texts = [
            text,
            *(
                self._define[name]
                for name in dependencies([text], self._define)
                if name in self._define
            ),
        ]
        operands = []
        for node in (node for own in texts for node in ast.walk(parse(own))):
            match node:
                case ast.Subscript(slice=ast.Slice() | ast.Tuple()):
                    pass
                case (
                    ast.Subscript(slice=operand)
                    | ast.Call(func=ast.Name(id="count"), args=[operand])
                ):
                    operands.append(operand)
        with np.errstate(all="ignore"):
            return [self._node(operand).values.dtype == bool for operand in operands]

    def makes_gaps(self, text: str) -> bool:
        """Whether `text` can be missing although no branch is null, as `Jet_pt[0]` can."""
        names = [name for name in dependencies([text], self._define) if name in self._chunk]
        whole = {name: replace(self._chunk[name].take(slice(0, 0)), missing=None) for name in names}
        return Scope(whole, 0, self._define, self._keys).value(text).missing is not None

    def _per_event(self, found: Jagged) -> Jagged:
        if found.values.ndim:
            return found
        missing = None if found.missing is None else np.full(self.events, found.missing)
        return replace(found, values=np.full(self.events, found.values), missing=missing)

    def _node(self, node: ast.expr) -> Jagged:
        match node:
            case ast.Constant(value=int() | float() | str() as value):
                return _constant(value)
            case ast.Name(id=name):
                for known in (self._defined, self._chunk):
                    if name in known:
                        return known[name]
                return _constant(CONSTANTS[name])
            case ast.UnaryOp():
                return operators.unary(type(node.op), self._node(node.operand))
            case ast.BinOp():
                operands = [self._node(node.left), self._node(node.right)]
                return _naming([node.left, node.right], operators.binary, type(node.op), *operands)
            case ast.BoolOp():
                return _joined(
                    node.values,
                    [self._node(part) for part in node.values],
                    isinstance(node.op, ast.And),
                )
            case ast.Compare():
                parts = [node.left, *node.comparators]
                values = [self._node(part) for part in parts]
                tests = [
                    _naming(parts[i : i + 2], operators.compare, type(operator), *values[i : i + 2])
                    for i, operator in enumerate(node.ops)
                ]
                return _joined(parts, tests, is_and=True)
            case ast.Call(func=ast.Name(id=name)):
                return _naming(
                    node.args,
                    FUNCTIONS[name].call,
                    *(self._node(argument) for argument in node.args),
                )
            case ast.Subscript():
                return self._subscript(node, self._node(node.value), node.slice)
        raise Error(f"{ast.unparse(node)!r} has no value here")

    def _subscript(self, node: ast.Subscript, operand: Jagged, key: ast.expr) -> Jagged:
        match key:
            case ast.Tuple(elts=[ast.Slice(lower=None, upper=None, step=None), inner]) if (
                operand.depth > 1
            ):
                place = _constant(self._literal(inner))
                return operators.index(operand.inner(), place).within(operand.offsets[0])
            case ast.Slice(step=None):
                start, stop = (
                    None if end is None else self._literal(end) for end in (key.lower, key.upper)
                )
                return operators.sliced(operand, start, stop)
            case ast.Slice() | ast.Tuple():
                raise Error("the slices are x[start:stop] and, on lists of lists, x[:, position]")
        return _naming([node.value, key], operators.index, operand, self._node(key))

    def _literal(self, node: ast.expr) -> int:
        values = self._node(node).values
        if values.ndim or values.dtype.kind != "i":
            raise Error(f"{ast.unparse(node)!r} must be a whole number here")
        return int(values)


def _constant(value: float | str) -> Jagged:
    if isinstance(value, str):
        return Jagged(np.array(word_code(value)), words={word_code(value): value})
    if isinstance(value, int) and value >= 1 << 64:
        raise Error("a whole number must fit in 64 bits; write it as a float")
    return Jagged(np.array(value))


def _naming(parts: list[ast.expr], function: Callable[..., Jagged], *arguments: object) -> Jagged:
    try:
        return function(*arguments)
    except LengthsDifferError as error:
        raise collections_differ(
            ast.unparse(parts[error.first]), ast.unparse(parts[error.second])
        ) from None


def _joined(parts: list[ast.expr], values: list[Jagged], is_and: bool) -> Jagged:
    join = functools.partial(operators.logical, is_and=is_and)
    found, deepest = values[0], parts[0]
    for part, value in zip(parts[1:], values[1:], strict=False):
        depth = found.depth
        found = _naming([deepest, part], join, found, value)
        deepest = part if found.depth > depth else deepest
    return found
