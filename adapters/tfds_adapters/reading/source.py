"""The object that `as_data_source()` returns."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from tfds_adapters.encoding.layout import Layout, nested
from tfds_adapters.native.arrays import Array
from tfds_adapters.reading.split import Split

_ITERATION_STEP = 64


class DataSource(Sequence[Any]):
    """Examples by index. It pickles, works after fork and spawn, and has the same `repr` in every process.

    `decode` turns one serialised example into what the user sees. Without it, `columns` are read in bulk.
    """

    def __init__(
        self,
        rows: Split,
        info: Any,
        split: Any,
        columns: Layout = (),
        decode: Callable[[bytes], Any] | None = None,
    ) -> None:
        self.rows, self.split, self.columns, self._decode = rows, split, columns, decode
        self._info, self._name, self._directory = info, info.full_name, info.data_dir

    @property
    def dataset_info(self) -> Any:
        if self._info is None:
            import tensorflow_datasets as tfds

            self._info = tfds.builder_from_directory(self._directory).info
        return self._info

    def __getstate__(self) -> dict[str, Any]:
        # TFDS pickles the info with its builder, which would look for the inputs again in every worker.
        return vars(self) | {"_info": None}

    def __repr__(self) -> str:
        return f"DataSource(name={self._name}, split={self.split!r})"

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: SupportsIndex) -> Any:  # type: ignore[override]
        return self.__getitems__([operator.index(index)])[0]

    def __getitems__(self, indices: ArrayLike) -> list[Any]:
        rows = self._checked(indices)
        if self._decode:
            return [self._decode(record) for record in self.rows.records(rows)]
        batch = self.rows.columns(rows, self.columns)
        return [
            nested({name: values[row] for name, values in batch.items()})
            for row in range(len(rows))
        ]

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), _ITERATION_STEP):
            yield from self.__getitems__(np.arange(start, min(len(self), start + _ITERATION_STEP)))

    def read_batch(self, indices: ArrayLike) -> Any:
        """The examples at `indices`, in that order, stacked along a new first axis.

        A feature whose shape differs between the examples comes as an array of objects.
        """
        if self._decode:
            return _stacked(self.__getitems__(indices))
        return nested(self.rows.columns(self._checked(indices), self.columns))

    def _checked(self, indices: ArrayLike) -> Array:
        rows, length = np.asarray(indices), len(self)
        if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "iu"):
            raise TypeError(
                f"indices must be a flat sequence of integers, not {rows.dtype}{list(rows.shape)}"
            )
        if not len(rows):
            return rows.astype(np.int64)
        low, high = int(rows.min()), int(rows.max())
        if low < -length or high >= length:
            raise IndexError(
                f"index {high if high >= length else low} is out of range for {length} examples"
            )
        rows = rows.astype(np.int64, copy=False)
        return rows % length if low < 0 else rows


def _stacked(examples: list[Any]) -> Any:
    if examples and isinstance(examples[0], dict):
        return {key: _stacked([example[key] for example in examples]) for key in examples[0]}
    if (
        all(isinstance(x, np.ndarray | np.generic) for x in examples)
        and len({x.shape for x in examples}) == 1
    ):
        return np.stack(examples)
    return np.fromiter(examples, object, len(examples))
