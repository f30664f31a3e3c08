"""How much a reader may decode at once."""

from hep_datasets.basics.arrays import Array

LIMIT = 48_000_000
"""The most decoded bytes in a chunk, unless what must be decoded together is larger."""


def bounded_runs(first_entries: Array, sizes: Array) -> list[slice]:
    """Divides baskets, clusters or row groups into runs of at most `LIMIT` bytes.

    They come sorted by their first entry. Those that start at the same entry stay together,
    so a run is larger than the limit only if all of it starts at one entry.
    """
    if sizes.sum() <= LIMIT:
        return [slice(0, len(sizes))]
    ends = first_entries.searchsorted(sorted(set(first_entries.tolist())), "right")
    runs = []
    run_start = 0
    run_stop = 0
    run_bytes = 0
    for end in ends.tolist():
        more_bytes = int(sizes[run_stop:end].sum())
        if run_stop > run_start and run_bytes + more_bytes > LIMIT:
            runs.append(slice(run_start, run_stop))
            run_start = run_stop
            run_bytes = 0
        run_stop = end
        run_bytes += more_bytes
    runs.append(slice(run_start, run_stop))
    return runs


def entries_of_run(run: slice, first_entries: Array, start: int, stop: int) -> tuple[int, int]:
    """The part of the entries from `start` to `stop` that lies between a run and the next."""
    if run.start > 0:
        start = int(first_entries[run.start])
    if run.stop < len(first_entries):
        stop = int(first_entries[run.stop])
    return start, stop
