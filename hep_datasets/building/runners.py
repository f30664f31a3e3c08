"""Where tasks run: here, or in a pool of processes."""

import abc
import concurrent.futures
import ctypes
import multiprocessing
import os
import platform
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import loky
from tqdm import tqdm

from hep_datasets import readers
from hep_datasets.basics.errors import InterruptedBuildError
from hep_datasets.building.tasks import Result, Task

_WORTH_A_POOL = 20_000_000
"""Bytes of input, or of work, below which starting processes takes longer than the build."""


class Runner(abc.ABC):
    show_progress = True

    @abc.abstractmethod
    def execute(
        self, tasks: Sequence[Task[Any]], work: Path, finished: Callable[[Task[Any]], object]
    ) -> None: ...

    def expect(self, nbytes: int) -> None:  # noqa: B027
        """A hint of how much work is coming."""

    def close(self) -> None:
        readers.close_idle()

    def run(
        self, tasks: Sequence[Task[Result]], work: Path, title: str, unit: str = " events"
    ) -> Iterator[Result]:
        """Runs the tasks that have no result yet. The results then load one by one, in the tasks' order."""
        pending = [task for task in tasks if not task.is_done(work)]
        total = sum(task.events for task in tasks)
        with tqdm(
            desc=title,
            total=total,
            initial=total - sum(task.events for task in pending),
            unit=unit,
            unit_scale=total > 999,
            mininterval=0.2 if sys.stderr.isatty() else 10,
            disable=not self.show_progress,
        ) as bar:
            if pending:
                self.execute(pending, work, lambda task: bar.update(task.events))
        return (task.result(work) for task in tasks)


class LocalRunner(Runner):
    """`workers` processes, or with None all cores once the job proves large enough.

    `fork` spares each worker its imports, and is for callers that know TensorFlow is not loaded.
    `meanwhile` is called while the workers are busy with events.
    """

    def __init__(
        self, workers: int | None, *, fork: bool = False, meanwhile: Callable[[], object] = bool
    ) -> None:
        self._wanted, self._meanwhile = workers, meanwhile
        self._workers = workers or 1
        self._fork = fork and sys.platform == "linux"
        self._pool: Any = None

    def expect(self, nbytes: int) -> None:
        if self._wanted is None and nbytes > _WORTH_A_POOL:
            self._workers = loky.cpu_count()

    def execute(
        self, tasks: Sequence[Task[Any]], work: Path, finished: Callable[[Task[Any]], object]
    ) -> None:
        if (
            self._workers == 1 or multiprocessing.current_process().daemon
        ):  # a daemon may not have children
            for task in tasks:
                task.execute(work)
                finished(task)
            return
        self._pool = self._pool or self._new_pool()
        try:
            futures = {self._pool.submit(task.execute, work): task for task in tasks}
            if sum(task.events for task in tasks) > 10_000:
                self._meanwhile()
            for future in concurrent.futures.as_completed(futures):
                future.result()
                finished(futures[future])
        except concurrent.futures.BrokenExecutor as error:
            raise InterruptedBuildError(
                "a worker died, perhaps for lack of memory; the same command resumes, and may take fewer workers"
            ) from error

    def _new_pool(self) -> Any:
        # By default loky neither forks, which TensorFlow does not survive, nor imports the user's script.
        start = (
            {"context": multiprocessing.get_context("fork")}
            if self._fork
            else {"env": {"OPENBLAS_NUM_THREADS": "1"}}
        )
        return loky.ProcessPoolExecutor(
            self._workers, initializer=_follow_parent, initargs=(os.getpid(),), **start
        )

    def close(self) -> None:
        super().close()
        if self._pool:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


def keep_freed_memory() -> None:
    """Has glibc reuse large buffers. By default it returns each to the system, and pays again for every page."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 512 << 20)


def _follow_parent(parent: int) -> None:
    """Leaves Ctrl-C to the parent, and ends this process if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
