"""A user's Python function, applied to each event as it is read. Only an argument can name one, never a recipe."""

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
from hep_datasets.readers.table import Table

Function = Callable[[dict[str, Any]], Any]


@dataclass(frozen=True)
class Preprocessor:
    digest: str
    function: bytes = field(repr=False, compare=False)
    """Pickled for the way to the workers. It is never stored."""

    @classmethod
    def of(cls, given: Function | str | os.PathLike[str]) -> "Preprocessor":
        """From a function, or from a file that defines `preprocessing(record)`."""
        if isinstance(given, str | os.PathLike):
            with reading(given, "it cannot be run"):
                source, names = Path(given).read_bytes(), {"__name__": "preproc"}
                exec(compile(source, os.fspath(given), "exec"), names)
                if not callable(function := names.get("preprocessing")):
                    raise Error("it defines no function preprocessing(record)")
                pickled = cloudpickle.dumps(
                    function
                )  # with the values that the file computed or loaded
                return cls(hashlib.sha256(pickled + source).hexdigest(), pickled)
        if not callable(given):
            raise Error(f"preproc must be a function or a file's path, not {given!r}")
        with reading("preproc", "it cannot be sent to the workers"):
            pickled, source = cloudpickle.dumps(given), b""
        # A function from a module pickles as its name, so the module's text has to count as well.
        with contextlib.suppress(OSError, TypeError):
            source = Path(inspect.getfile(getattr(given, "func", given))).read_bytes()
        return cls(hashlib.sha256(pickled + source).hexdigest(), pickled)

    def around(self, table: Table) -> Table:
        from hep_datasets.readers.preprocessed import PreprocessedTable

        return PreprocessedTable(table, cloudpickle.loads(self.function))
