"""A digest of everything that goes into a kernel's machine code.

Numba compiles a kernel's callees and constants into it, whatever file or package they come from.
So the digest follows every name that the kernel uses, and the names that those use in turn. It is
taken of the code that is loaded, and not of the files, which may have been edited since.
"""

import enum
import hashlib
import sys
from collections.abc import Callable, Iterable
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.extending import is_jitted

_LIBRARIES = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}
"""Their versions stand for their code."""


def fingerprint(kernel: Callable[..., Any]) -> bytes:
    digest = _CodeDigest()
    digest.add((sys.version, llvmlite.__version__, numba.__version__, np.__version__))
    digest.add(kernel)
    return digest.sha256.digest()


class _CodeDigest:
    def __init__(self) -> None:
        self.sha256 = hashlib.sha256()
        self._visited: set[FunctionType] = set()

    def add(self, value: Any) -> None:
        if is_jitted(value):
            self.add(value.targetoptions)
            self.add(value.py_func)
        elif isinstance(value, FunctionType):
            self._add_function(value)
        elif hasattr(value, "__wrapped__"):  # an intrinsic, or a function behind functools.cache
            self.add(value.__wrapped__)
        elif isinstance(value, CodeType):
            self._add_code(value)
        elif isinstance(value, ModuleType):
            self._add_text(value.__name__)
        elif isinstance(value, type):
            self._add_class(value)
        elif isinstance(value, np.ndarray):
            self.add((value.dtype, value.shape))
            self.sha256.update(value.tobytes())
        elif isinstance(value, tuple | list):
            self._add_all(type(value), value)
        elif isinstance(value, dict):
            self._add_all(dict, list(value.items()))
        elif isinstance(value, set | frozenset):
            self._add_all(set, sorted(value, key=repr))
        elif type(value).__module__.startswith("llvmlite"):
            self._add_text(str(value))  # its repr holds an address
        else:
            # A repr that differs between processes costs a recompilation, and no more.
            self._add_text(repr(value))

    def _add_text(self, text: str) -> None:
        self.sha256.update(text.encode() + b"\0")

    def _add_all(self, container: type, items: Iterable[Any]) -> None:
        self._add_class(container)
        for item in items:
            self.add(item)
        self._add_text("end")

    def _add_class(self, cls: type) -> None:
        self._add_text(f"{cls.__module__}.{cls.__qualname__}")
        if hasattr(cls, "_field_defaults"):  # a NamedTuple
            self.add((vars(cls).get("_fields"), cls._field_defaults))
        if issubclass(cls, enum.Enum):
            self.add(list(cls))

    def _add_code(self, code: CodeType) -> None:
        self.sha256.update(code.co_code + code.co_exceptiontable)
        self.add((code.co_argcount, code.co_varnames, code.co_names, code.co_consts))

    def _add_function(self, function: FunctionType) -> None:
        self._add_text(f"{function.__module__}.{function.__qualname__}")
        if function in self._visited or _is_library(function.__module__ or ""):
            return
        self._visited.add(function)
        self.add((function.__code__, function.__defaults__, function.__kwdefaults__))
        for cell in function.__closure__ or ():
            self.add(cell.cell_contents)
        self._add_named(function.__globals__, _names_in(function.__code__))

    def _add_named(self, namespace: dict[str, Any], names: list[str]) -> None:
        """Adds what `names` mean in a module, and in the modules that they reach from there."""
        for name in names:
            if name not in namespace:
                continue
            value = namespace[name]
            self.add(value)
            if isinstance(value, ModuleType) and not _is_library(value.__name__):
                other_names = [other for other in names if other != name]
                self._add_named(vars(value), other_names)


def _is_library(module_name: str) -> bool:
    package = module_name.partition(".")[0]
    return package in _LIBRARIES


def _names_in(code: CodeType) -> list[str]:
    """The globals and attributes that the code names, in its inner functions too."""
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _names_in(constant)
    return names
