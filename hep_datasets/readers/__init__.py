"""Input formats. Each gives the same chunks of columns through `Table`."""

import contextlib
import importlib
import threading
from collections.abc import Iterator, Mapping

from hep_datasets.basics.errors import (
    Error,
    InterruptedBuildError,
    PreprocessingError,
    UnreadableError,
    reading,
)
from hep_datasets.columns.jagged import Chunk, share_offsets
from hep_datasets.readers.table import Description, Options, Table
from hep_datasets.schema.branches import Branch
from hep_datasets.storage.location import Location
from hep_datasets.storage.stream import Stream, open_stream

_MARKS = {b"root": "root", b"PAR1": "parquet", b"Obj\x01": "avro"}
_SUFFIXES = {
    "root": "root",
    "parquet": "parquet",
    "pq": "parquet",
    "avro": "avro",
    "csv": "csv",
    "tsv": "csv",
}
_SUFFIXES |= dict.fromkeys(["json", "jsonl", "ndjson"], "json")
_MODULES = {
    "root": "root.table",
    "parquet": "parquet",
    "avro": "avro.table",
    "csv": "text.csv",
    "json": "text.json",
}
_KEPT_OPEN = 4
_idle: dict[tuple[Location, Options], Table] = {}
_idle_lock = threading.Lock()


def format_of(stream: Stream) -> str:
    """root, parquet, avro, csv or json: by the first bytes where a format has a mark, else by the name."""
    name = stream.location.name.lower().removesuffix(".gz")
    found = _MARKS.get(stream.ranges([(0, 4)])[0]) or _SUFFIXES.get(name.rpartition(".")[2])
    if not found:
        raise Error(
            "not a ROOT, Parquet or Avro file, and not named .csv, .tsv, .json, .jsonl or .ndjson"
        )
    return found


def _open(location: Location, options: Options) -> Table:
    stream = open_stream(location)
    try:
        table: Table = importlib.import_module(f"{__name__}.{_MODULES[format_of(stream)]}").TABLE(
            stream, options
        )
        if options.preproc:
            # Imported here because it needs pyarrow, which reading ROOT does not.
            from hep_datasets.readers.preprocessed import PreprocessedTable

            table = PreprocessedTable(table, options.preproc.load())
    except BaseException:
        stream.close()
        raise
    return table


@contextlib.contextmanager
def opened(location: Location, options: Options) -> Iterator[Table]:
    """The last few tables stay open, because opening a tree of a thousand branches takes longer than a chunk."""
    with _idle_lock:
        table = _idle.pop((location, options), None)
    try:
        with reading(location):
            if location.size < 0:
                raise Error("no such file")
            table = table or _open(location, options)
            yield table
    except BaseException as error:
        if table:
            table.close()
        if not isinstance(error, Error) or isinstance(
            error, InterruptedBuildError | PreprocessingError
        ):
            raise
        check_unchanged(location)
        raise UnreadableError(*error.args) from error
    with _idle_lock:
        surplus = [_idle.pop(key) for key in list(_idle)[: 1 - _KEPT_OPEN]]
        if _idle.setdefault((location, options), table) is not table:
            surplus.append(table)
    for old in surplus:
        old.close()


def close_idle() -> None:
    with _idle_lock:
        while _idle:
            _idle.popitem()[1].close()


def check_unchanged(location: Location) -> None:
    if location.refreshed() != location:
        raise Error(
            f"{location}: the file changed during the build; run it again once the file is complete"
        )


def describe(location: Location, options: Options) -> Description:
    with opened(location, options) as table:
        return table.describe()


def read(
    location: Location, options: Options, branches: Mapping[str, Branch], start: int, stop: int
) -> Iterator[Chunk]:
    """Exactly the entries from `start` to `stop` of every branch, or an error."""
    with opened(location, options) as table:
        position = start
        for chunk in table.read(branches, start, stop):
            lengths = {len(column) for column in chunk.values()}
            if len(lengths) != 1:
                raise Error(f"damaged: its branches differ in length after entry {position:,}")
            position += lengths.pop()
            if position > stop:
                break
            yield share_offsets(chunk)
        if position != stop:
            raise Error(
                f"damaged or truncated: entries {start:,} to {stop:,} read as {position - start:,} entries"
            )
