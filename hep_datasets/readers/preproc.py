"""A user's Python function, applied to each event as it is read.

Only an argument can name one, never a recipe.
"""

import contextlib
import hashlib
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cloudpickle

from hep_datasets.basics.errors import Error, reading
from hep_datasets.schema.preproc import PreprocNote

PreprocessingFunction = Callable[[dict[str, Any]], Any]


@dataclass(frozen=True)
class Preprocessor:
    """A preprocessing function in a form that can be compared and sent to the workers."""

    digest: str
    function: bytes = field(repr=False, compare=False)
    """Pickled for the way to the workers. It is never stored."""
    note: PreprocNote = field(repr=False, compare=False)

    @classmethod
    def of(cls, preproc: PreprocessingFunction | str | os.PathLike[str]) -> "Preprocessor":
        """From a function, or from a file that defines `preprocessing(record)`."""
        if isinstance(preproc, str | os.PathLike):
            pickled, source = _pickle_from_file(preproc)
            note = PreprocNote(Path(preproc).name, is_file=True, text_digest=_digest(source))
        elif callable(preproc):
            pickled, source = _pickle_function(preproc)
            note = note_of_function(preproc)
        else:
            raise Error(f"preproc must be a function or a file's path, not {preproc!r}")
        return cls(hashlib.sha256(pickled + source).hexdigest(), pickled, note)

    def load(self) -> PreprocessingFunction:
        """The function itself."""
        function: PreprocessingFunction = cloudpickle.loads(self.function)
        return function


def note_of_function(function: PreprocessingFunction) -> PreprocNote:
    unwrapped = getattr(function, "func", function)  # a functools.partial has no name
    name = getattr(unwrapped, "__name__", type(unwrapped).__name__)
    digest = None
    with contextlib.suppress(OSError, TypeError):
        digest = _digest(inspect.getsource(unwrapped).encode())
    return PreprocNote(name, is_file=False, text_digest=digest)


def _digest(source: bytes) -> str:
    """The same whatever the indentation and the line ends."""
    return hashlib.sha256(b" ".join(source.split())).hexdigest()


def _pickle_from_file(path: str | os.PathLike[str]) -> tuple[bytes, bytes]:
    """The file's function `preprocessing`, pickled, and the file's text."""
    with reading(path, "it cannot be run"):
        source = Path(path).read_bytes()
        namespace = {"__name__": "preproc"}
        exec(compile(source, os.fspath(path), "exec"), namespace)
        function = namespace.get("preprocessing")
        if not callable(function):
            raise Error("it defines no function preprocessing(record)")
        # The pickle includes the values that the file computed or loaded.
        return cloudpickle.dumps(function), source


def _pickle_function(function: PreprocessingFunction) -> tuple[bytes, bytes]:
    """The function, pickled, and the text of its module if it has one."""
    with reading("preproc", "it cannot be sent to the workers"):
        pickled = cloudpickle.dumps(function)
    # A function from a module pickles as its name, so the module's text has to count as well.
    source = b""
    with contextlib.suppress(OSError, TypeError):
        unwrapped = getattr(function, "func", function)  # a functools.partial has no file
        source = Path(inspect.getfile(unwrapped)).read_bytes()
    return pickled, source
