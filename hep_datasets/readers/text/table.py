"""What CSV and JSON share: a file, plain or gzipped, read in blocks of whole records.

Text has no schema, so describing a file reads all of it. That is how a late float is seen in time.
"""

import abc
import codecs
import contextlib
import gzip
import io
from collections.abc import Iterator, Mapping
from typing import Any

from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import Chunk
from hep_datasets.readers.table import Description, Table
from hep_datasets.schema.branches import Branch, Schema

BLOCK_CHARACTERS = 4_000_000
_LONGEST_RECORD = 64_000_000


class TextTable(Table):
    @abc.abstractmethod
    def whole_records(self, data: bytes) -> int:
        """How many bytes at the start of `data` are whole records."""

    @abc.abstractmethod
    def parse(self, block: bytes, at: int, branches: Mapping[str, Branch] | None) -> Any:
        """An Arrow table of the block that starts at byte `at`. `branches` is None while the file is described."""

    @abc.abstractmethod
    def survey(self, tables: Iterator[Any]) -> Schema: ...

    @abc.abstractmethod
    def convert(self, table: Any, branches: Mapping[str, Branch]) -> Chunk: ...

    @property
    def _gzipped(self) -> bool:
        return self.stream.ranges([(0, 2)]) == [b"\x1f\x8b"]

    @contextlib.contextmanager
    def text(self, at: int = 0) -> Iterator[io.TextIOWrapper]:
        """The file as text. A byte-order mark is still there, so that positions in it are the file's."""
        encoding, gzipped = self.options.encoding, self._gzipped
        try:
            codecs.lookup(encoding)
        except LookupError:
            raise Error(f"csv.encoding: there is no encoding {encoding!r}") from None
        self.stream.seek(at)
        buffered = io.BufferedReader(self.stream, 1 << 20)
        text = io.TextIOWrapper(
            gzip.GzipFile(fileobj=buffered) if gzipped else buffered, encoding, newline=""
        )
        try:
            yield text
        except UnicodeError as error:
            raise Error(
                f"it is not {encoding} text ({error}); name its encoding in csv.encoding"
            ) from None
        finally:
            text.detach()
            buffered.detach()

    def _blocks(self, at: int) -> Iterator[tuple[int, bytes]]:
        with self.text(at) as text:
            held = b""
            while more := text.read(BLOCK_CHARACTERS):
                held += more.encode()
                if b"\0" in held[:200]:
                    raise Error(
                        "it has NUL bytes, as UTF-16 does; name its encoding in csv.encoding"
                    )
                if size := self.whole_records(held):
                    yield at, held[:size]
                    at, held = at + size, held[size:]
                elif len(held) > _LONGEST_RECORD:
                    raise Error(
                        f"the record at byte {at:,} runs past {_LONGEST_RECORD:,} bytes; is a quote left open?"
                    )
            if held:
                yield at, held

    def describe(self) -> Description:
        seeks: dict[int, int] = {}
        entries = nbytes = 0

        def tables() -> Iterator[Any]:
            nonlocal entries, nbytes
            for at, block in self._blocks(0):
                seeks.setdefault(entries, at)
                yield (table := self.parse(block, at, None))
                entries, nbytes = entries + len(table), nbytes + len(block)

        with contextlib.closing(tables()) as parsed:  # type: ignore[type-var]
            schema = self.survey(parsed)
        # Reading can start in the middle only where positions in the text are positions in the file.
        seekable = not self._gzipped and codecs.lookup(self.options.encoding).name == "utf-8"
        starts = list(seeks.items()) if seekable else []
        clusters = sorted({0, entries, *(entry for entry, _ in starts)})
        return Description(
            schema, [nbytes // max(1, len(schema))] * len(schema), clusters, seeks=starts
        )

    def read(self, branches: Mapping[str, Branch], start: int, stop: int) -> Iterator[Chunk]:
        position, first_byte = max(
            (seek for seek in self.options.seeks if seek[0] <= start), default=(0, 0)
        )
        with contextlib.closing(self._blocks(first_byte)) as blocks:  # type: ignore[type-var]
            for at, block in blocks:
                table = self.parse(block, at, branches)
                if (first := max(0, start - position)) < len(table):
                    yield self.convert(table[first : stop - position], branches)
                if (position := position + len(table)) >= stop:
                    return
