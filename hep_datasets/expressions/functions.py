"""The functions that an expression may call."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import Jagged, offsets_of
from hep_datasets.expressions.broadcast import broadcast, common, numbers, on_floats, result, signed
from hep_datasets.expressions.operators import condition, refuse_overflow


class Function(NamedTuple):
    call: Callable[..., Jagged]
    counts: tuple[int, ...]


def _reduced(operation: np.ufunc, operand: Jagged, values: Array) -> tuple[Jagged, Array]:
    """Reduces the innermost lists over the values that are there, and counts those. An empty list gives 0."""
    if not operand.depth:
        raise Error("this function needs a list per event, and got one value per event")
    offsets = operand.offsets[-1]
    if operand.missing is not None:
        values, offsets = values[~operand.missing], offsets_of(~operand.missing)[offsets]
    counts = np.diff(offsets)
    totals = np.zeros(len(counts), values.dtype)
    totals[counts > 0] = operation.reduceat(values, offsets[:-1][counts > 0])
    return Jagged(totals, operand.offsets[:-1]), counts


def _sum(operand: Jagged) -> Jagged:
    total = _reduced(np.add, operand, values := signed(numbers(operand)))[0]
    if operand.values.dtype in (np.int64, np.uint64):
        refuse_overflow(total, _reduced(np.add, operand, values.astype(np.float64))[0].values)
    return total


def _mean(operand: Jagged) -> Jagged:
    total, counts = _reduced(np.add, operand, numbers(operand).astype(np.float64))
    return result(total.values / counts, total, counts == 0)


def _count(operand: Jagged) -> Jagged:
    """Of a condition, how many items meet it. Of anything else, how many there are."""
    ones = operand.values if operand.values.dtype == bool else np.ones(operand.values.shape, bool)
    return _reduced(np.add, operand, ones.astype(np.int64))[0]


def _any(operand: Jagged) -> Jagged:
    return _reduced(np.logical_or, operand, condition(operand).values)[0]


def _all(operand: Jagged) -> Jagged:
    failed = _reduced(np.logical_or, operand, ~condition(operand).values)[0]
    return replace(failed, values=~failed.values)


def _extreme(operation: np.ufunc, *operands: Jagged) -> Jagged:
    if len(operands) == 1:
        best, counts = _reduced(operation, operands[0], numbers(operands[0]))
        return replace(best, missing=counts == 0)
    left, right = broadcast(*operands)
    return result(operation(*common(left, right)), left, left.missing, right.missing)


def _clip(value: Jagged, low: Jagged, high: Jagged) -> Jagged:
    value, low, high = broadcast(value, low, high)
    return result(
        np.clip(*common(value, low, high)), value, value.missing, low.missing, high.missing
    )


def _where(test: Jagged, yes: Jagged, no: Jagged) -> Jagged:
    test, yes, no = broadcast(condition(test), yes, no)
    words = None if yes.words is None or no.words is None else {**yes.words, **no.words}
    as_they_are = words is not None or yes.values.dtype == no.values.dtype == bool
    first, second = (yes.values, no.values) if as_they_are else common(yes, no)
    values = np.where(test.values, first, second)
    chosen = ((yes, test.values), (no, ~test.values))
    gaps = [side.missing & taken for side, taken in chosen if side.missing is not None]
    return replace(result(values, test, test.missing, *gaps), words=words)


def _delta_phi(first: Array, second: Array) -> Array:
    return np.asarray((first - second + np.pi) % (2 * np.pi) - np.pi)


def _delta_r(eta1: Array, phi1: Array, eta2: Array, phi2: Array) -> Array:
    distance: Array = np.hypot(eta1 - eta2, _delta_phi(phi1, phi2))
    return distance


def _four_vector(*values: Array) -> list[Array]:
    pt, eta, phi, mass = np.broadcast_arrays(*values)
    return [
        np.hypot(pt * np.cosh(eta), mass),
        pt * np.cos(phi),
        pt * np.sin(phi),
        pt * np.sinh(eta),
    ]


def _length(energy: Array, x: Array, y: Array, z: Array) -> Array:
    length: Array = np.sqrt(np.maximum(energy**2 - x**2 - y**2 - z**2, 0))
    return length


def _mass(*operands: Jagged) -> Jagged:
    """Of a collection given as pt, eta, phi and mass, or of a pair given as two such sets."""
    if len(operands) == 8:
        return on_floats(
            lambda *v: _length(*map(np.add, _four_vector(*v[:4]), _four_vector(*v[4:])))
        )(*operands)
    alike = broadcast(*operands)
    parts = _four_vector(*(numbers(operand).astype(np.float64) for operand in alike))
    objects = result(parts[0], alike[0], *(operand.missing for operand in alike))
    totals = [_reduced(np.add, objects, part) for part in parts]
    return result(_length(*(total.values for total, _ in totals)), totals[0][0], totals[0][1] == 0)


def _keeping_type(function: Callable[[Array], Array]) -> Callable[[Jagged], Jagged]:
    return lambda operand: result(function(numbers(operand)), operand, operand.missing)


_MATHS = "sqrt exp log log2 log10 log1p sin cos tan sinh cosh tanh floor ceil round"
_INVERSES = {"sin": 1, "cos": 1, "tan": 1, "sinh": 1, "cosh": 1, "tanh": 1, "tan2": 2}

FUNCTIONS: dict[str, Function] = {
    **{name: Function(on_floats(getattr(np, name)), (1,)) for name in _MATHS.split()},
    **{
        prefix + name: Function(on_floats(getattr(np, f"arc{name}")), (count,))
        for name, count in _INVERSES.items()
        for prefix in ("a", "arc")
    },
    "abs": Function(_keeping_type(np.abs), (1,)),
    "sign": Function(_keeping_type(np.sign), (1,)),
    "hypot": Function(on_floats(np.hypot), (2,)),
    "pow": Function(on_floats(np.power), (2,)),
    "isfinite": Function(lambda operand: result(~operand.unusable(), operand), (1,)),
    "where": Function(_where, (3,)),
    "clip": Function(_clip, (3,)),
    "sum": Function(_sum, (1,)),
    "mean": Function(_mean, (1,)),
    "count": Function(_count, (1,)),
    "any": Function(_any, (1,)),
    "all": Function(_all, (1,)),
    "min": Function(functools.partial(_extreme, np.minimum), (1, 2)),
    "max": Function(functools.partial(_extreme, np.maximum), (1, 2)),
    "delta_phi": Function(on_floats(_delta_phi), (2,)),
    "delta_r": Function(on_floats(_delta_r), (4,)),
    "mass": Function(_mass, (4, 8)),
}
