"""Some events of one file, in the form that every step of pass 1 takes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import Chunk
from hep_datasets.expressions.flag_watch import FlagWatch
from hep_datasets.expressions.scope import Scope
from hep_datasets.expressions.syntax import branches_in
from hep_datasets.schema.branches import Schema
from hep_datasets.transform.conforming import conformed


@dataclass(frozen=True)
class Events:
    scope: Scope
    """Evaluates expressions on them."""
    entries: Array
    """The entry number of each in its file."""
    absent: Schema
    """The branches that the file lacks. The scope has stand-ins for them."""
    define: Mapping[str, str]

    @classmethod
    def of(
        cls,
        chunk: Chunk,
        entries: Array,
        branches: Schema,
        define: Mapping[str, str],
        key_paths: Mapping[str, str],
        flags: FlagWatch | None = None,
    ) -> "Events":
        """From the columns as read. `branches` are all that the expressions need."""
        columns = conformed(chunk, len(entries), branches)
        absent = {name: branch for name, branch in branches.items() if name not in chunk}
        scope = Scope(columns, len(entries), define, key_paths, flags)
        return cls(scope, entries, absent, define)

    def __len__(self) -> int:
        return len(self.entries)

    def take(self, rows: Array) -> "Events":
        """Some of them, given in ascending order."""
        return replace(self, scope=self.scope.take(rows), entries=self.entries[rows])

    def absent_behind(self, expression: str) -> Schema:
        """The branches that an expression reads and the file lacks."""
        if not self.absent:
            return {}
        names = branches_in([expression], self.define)
        return {name: self.absent[name] for name in names if name in self.absent}

    def refuse(self, is_bad: Array, message: str) -> None:
        """Raises an error that names the first bad entry, if there is one."""
        if is_bad.any():
            raise Error(f"{message} (entry {self.entries[np.argmax(is_bad)]})")
