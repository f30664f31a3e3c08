"""Angles, distances and invariant masses."""

from typing import NamedTuple

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.columns.jagged import Jagged
from hep_datasets.expressions.broadcast import broadcast, floats, on_floats, shaped_like
from hep_datasets.expressions.reductions import reduce_lists

_COORDINATES = 4
"""An object is given as pt, eta, phi and mass."""


class _FourVector(NamedTuple):
    energy: Array
    px: Array
    py: Array
    pz: Array

    @classmethod
    def of(cls, pt: Array, eta: Array, phi: Array, mass: Array) -> "_FourVector":
        pt, eta, phi, mass = np.broadcast_arrays(pt, eta, phi, mass)
        return cls(
            energy=np.hypot(pt * np.cosh(eta), mass),
            px=pt * np.cos(phi),
            py=pt * np.sin(phi),
            pz=pt * np.sinh(eta),
        )

    def plus(self, other: "_FourVector") -> "_FourVector":
        return _FourVector(
            energy=self.energy + other.energy,
            px=self.px + other.px,
            py=self.py + other.py,
            pz=self.pz + other.pz,
        )

    def mass(self) -> Array:
        squared = self.energy**2 - self.px**2 - self.py**2 - self.pz**2
        mass: Array = np.sqrt(np.maximum(squared, 0))
        return mass


def delta_phi(phi1: Array, phi2: Array) -> Array:
    """The difference of two angles, from -pi to pi."""
    return np.asarray((phi1 - phi2 + np.pi) % (2 * np.pi) - np.pi)


def delta_r(eta1: Array, phi1: Array, eta2: Array, phi2: Array) -> Array:
    distance: Array = np.hypot(eta1 - eta2, delta_phi(phi1, phi2))
    return distance


def mass(*coordinates: Jagged) -> Jagged:
    """Of a collection given as pt, eta, phi and mass, or of a pair given as two such sets."""
    if len(coordinates) == _COORDINATES:
        return _mass_of_collection(*coordinates)
    return on_floats(_mass_of_pair)(*coordinates)


def _mass_of_pair(*coordinates: Array) -> Array:
    first = _FourVector.of(*coordinates[:_COORDINATES])
    second = _FourVector.of(*coordinates[_COORDINATES:])
    return first.plus(second).mass()


def _mass_of_collection(*coordinates: Jagged) -> Jagged:
    """Leaves out an object with a missing coordinate, and is missing if none is left."""
    aligned = broadcast(*coordinates)
    vectors = _FourVector.of(*[floats(coordinate) for coordinate in aligned])
    masks = [coordinate.missing for coordinate in aligned]
    objects = shaped_like(aligned[0], vectors.energy, *masks)

    energy, counts = reduce_lists(np.add, objects, vectors.energy)
    system = _FourVector(
        energy=energy.values,
        px=reduce_lists(np.add, objects, vectors.px).result.values,
        py=reduce_lists(np.add, objects, vectors.py).result.values,
        pz=reduce_lists(np.add, objects, vectors.pz).result.values,
    )
    return shaped_like(energy, system.mass(), counts == 0)
