"""Running the same tasks on Dask and on Beam. Their workers must see the inputs and the data directory."""

import contextlib
import copy
import functools
import os
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cloudpickle

from hep_datasets import readers
from hep_datasets.basics.errors import Error, InterruptedBuildError
from hep_datasets.building.runners import Runner
from hep_datasets.building.tasks import Task

_CONNECT_SECONDS = 15
_FAILURE = "failure.txt"


def _execute(task: Task[Any], work: Path) -> None:
    if not work.is_dir():
        raise Error(
            f"a worker on {os.uname().nodename} cannot see {work}; the data directory must be on a shared file system"
        )
    task.execute(work)


def _extra(name: str) -> Error:
    return Error(
        f"this needs the extra {name}; in a clone of hep-datasets, run: pip install '.[{name}]'"
    )


class DaskRunner(Runner):
    def __init__(self, scheduler: Any) -> None:
        """`scheduler` is an address, or a `distributed.Client`, which is left open."""
        self._scheduler, self._client = scheduler, None if isinstance(scheduler, str) else scheduler

    def execute(
        self, tasks: Sequence[Task[Any]], work: Path, finished: Callable[[Task[Any]], object]
    ) -> None:
        try:
            import distributed
        except ImportError:
            raise _extra("dask") from None
        try:
            self._client = self._client or distributed.Client(
                self._scheduler, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InterruptedBuildError(
                f"cannot reach the Dask scheduler at {self._scheduler}: {error}"
            ) from error
        # Bound in a partial, a task is not taken apart by Dask's search for futures among the arguments.
        call = uuid.uuid4().hex
        futures = [
            self._client.submit(functools.partial(_execute, task, work), key=f"{task.name}-{call}")
            for task in tasks
        ]
        by_key = {future.key: task for future, task in zip(futures, tasks, strict=True)}
        try:
            for future in distributed.as_completed(futures, loop=self._client.loop):
                future.result()
                finished(by_key[future.key])
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise InterruptedBuildError(
                f"Dask gave up ({error}); run the same command to resume"
            ) from error
        finally:
            with contextlib.suppress(Exception):
                self._client.cancel(futures)

    def close(self) -> None:
        super().close()
        if self._client and self._client is not self._scheduler:
            self._client.close()
            self._client = None


def _execute_on_beam(task: Task[Any], work: Path) -> None:
    """Beam's runners wrap and rename exceptions, so a message for the user goes by way of a file."""
    try:
        _execute(task, work)
    except Error as error:
        with contextlib.suppress(OSError):
            (work / _FAILURE).write_text(f"{isinstance(error, InterruptedBuildError):d}{error}")
        raise
    finally:
        readers.close_idle()


class BeamRunner(Runner):
    """Each stage of the build is one pipeline."""

    def __init__(self, runner: Any, options: Any) -> None:
        self._runner, self._options = runner, options

    def execute(
        self, tasks: Sequence[Task[Any]], work: Path, finished: Callable[[Task[Any]], object]
    ) -> None:
        try:
            import apache_beam as beam
        except ImportError:
            raise _extra("tf") from None
        (work / _FAILURE).unlink(missing_ok=True)
        # Pickled here, so that Beam's coders never have to make sense of a task.
        pickled = [cloudpickle.dumps(task) for task in tasks]
        try:
            with beam.Pipeline(
                runner=self._runner, options=copy.deepcopy(self._options)
            ) as pipeline:
                _ = (
                    pipeline
                    | beam.Create(pickled)
                    | beam.Map(cloudpickle.loads)
                    | beam.Map(_execute_on_beam, work)
                )
        except Exception as error:
            if not (work / _FAILURE).exists():
                raise InterruptedBuildError(
                    f"Beam failed ({error}); run the same command to resume"
                ) from error
            text = (work / _FAILURE).read_text()
            raise (InterruptedBuildError if text.startswith("1") else Error)(text[1:]) from error
        for task in tasks:
            finished(task)
