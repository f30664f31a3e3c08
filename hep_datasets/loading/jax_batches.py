"""Batches that JAX pads on the accelerator, from events that are kept there without padding."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hep_datasets.basics.arrays import Array, Batch, nested, rows_within
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import offsets_of
from hep_datasets.loading.epochs import Epochs
from hep_datasets.specs import Specs
from tfds_adapters.encoding import ragged
from tfds_adapters.reading.source import DataSource

_READ_BYTES = 16_000_000
_MOST_ITEMS = 1 << 31
_SAMPLE = 2048


@dataclass(frozen=True)
class _Block:
    """Some events: `device` has the groups and other narrow columns, `host` the 64-bit ones."""

    device: dict[str, Any]
    host: Batch


@jax.jit  # type: ignore[untyped-decorator]
def _gather(device: dict[str, Any], rows: Any) -> dict[str, Any]:
    batch = {name: values[rows] for name, values in device["columns"].items()}
    for name, (items, starts, blank) in device["groups"].items():
        mask = batch[f"{name}_mask"]
        places = starts[rows][:, None] + jnp.cumsum(mask, axis=1, dtype=jnp.int32) - 1
        real = mask.reshape(mask.shape + (1,) * (items.ndim - 1))
        batch[name] = jnp.where(real, items.at[places].get(mode="clip"), blank)
    return batch


class DeviceBatches:
    """The batches of `batches`, as JAX arrays. If `resident`, the whole split is on the device."""

    def __init__(self, source: DataSource, epochs: Epochs, device: Any, budget: int) -> None:
        self._source, self._epochs, self._device = source, epochs, device
        specs = Specs.load(source.dataset_info.data_dir)
        names = {column.name for column in source.columns}
        # A fill in a vector is a masked value that is not padding, so such a group goes over whole.
        plain = [
            g
            for g in specs.groups
            if g.kind == "objects" or all(f.fill is None for f in g.features)
        ]
        pairs = [group.stored(ragged=True) for group in plain]
        self._groups = [values for values, mask in pairs if {values.name, mask.name} <= names]
        self._class_labels = bool(specs.classes)
        sample = self._unpadded([np.arange(min(_SAMPLE, len(source)))])
        event_bytes = (
            1.1 * sum(array.nbytes for array in sample.values()) / max(1, min(_SAMPLE, len(source)))
        )
        budget = min(budget, _MOST_ITEMS * 4)
        self.resident = event_bytes * len(source) <= budget
        self._steps_per_block = max(1, int(budget / 2 / max(1, event_bytes) / epochs.batch_size))

    def __len__(self) -> int:
        return self._epochs.steps

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self.starting_at(0)

    def starting_at(self, step: int) -> Iterator[dict[str, Any]]:
        """The batches from `step` on, for resuming."""
        steps = range(step, len(self))
        if self.resident:
            yield from (self._batch(self._whole, self._epochs.rows(index)) for index in steps)
            return
        for first in steps[:: self._steps_per_block]:
            wanted = [
                self._epochs.rows(index)
                for index in range(first, min(first + self._steps_per_block, len(self)))
            ]
            block = self._sent(wanted, rounded=True)
            for start, stop in itertools.pairwise(
                offsets_of(np.array([len(rows) for rows in wanted])).tolist()
            ):
                yield self._batch(block, np.arange(start, stop))

    @functools.cached_property
    def _whole(self) -> _Block:
        step = rows_within(self._source.columns, _READ_BYTES)
        events = len(self._source)
        return self._sent(
            (np.arange(start, min(start + step, events)) for start in range(0, events, step)),
            rounded=False,
        )

    def _unpadded(self, pieces: Iterable[Array]) -> Batch:
        parts = []
        for rows in pieces:
            parts.append(batch := self._source.rows.columns(rows, self._source.columns))
            batch |= {column.name: ragged.unpadded(column, batch)[1] for column in self._groups}
        return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}

    def _sent(self, pieces: Iterable[Array], *, rounded: bool) -> _Block:
        """`rounded` pads each array to one of a few lengths, so that blocks seldom recompile."""

        def sized(values: Array) -> Array:
            grain = 1 << max(0, len(values).bit_length() - 4) if rounded else 1
            extra = -len(values) % grain + (not len(values))
            return (
                np.concatenate([values, np.zeros((extra, *values.shape[1:]), values.dtype)])
                if extra
                else values
            )

        columns = self._unpadded(pieces)
        groups = {}
        for column in self._groups:
            starts = offsets_of(ragged.counts_in(columns[str(column.mask)]))
            if starts[-1] >= _MOST_ITEMS:
                raise Error(
                    f"{column.name} has too many items for one block on the device; lower max_bytes"
                )
            groups[column.name] = (
                sized(columns.pop(column.name)),
                sized(starts.astype(np.int32)),
                ragged.blank(column),
            )
        if self._class_labels and "label" in columns:
            columns["label"] = columns["label"].astype(np.int32)
        # Unless told otherwise, JAX would cut 64-bit values to 32 without a word.
        host = {name: columns.pop(name) for name in list(columns) if columns[name].itemsize == 8}
        narrow = {name: sized(values) for name, values in columns.items()}
        return _Block(jax.device_put({"columns": narrow, "groups": groups}, self._device), host)

    def _batch(self, block: _Block, rows: Array) -> dict[str, Any]:
        return nested(
            _gather(block.device, rows.astype(np.int32))
            | {name: values[rows] for name, values in block.host.items()}
        )
