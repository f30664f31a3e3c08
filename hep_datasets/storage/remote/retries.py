"""How long to wait for a server, how often to ask again, and how many things to ask at once."""

import concurrent.futures
import math
import os
import random
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from hep_datasets.basics.errors import Error, InterruptedBuildError
from hep_datasets.storage.remote.store import RefusalError
from hep_datasets.storage.remote.url import Url

Item = TypeVar("Item")
Result = TypeVar("Result")
_DEFAULT_AND_LEAST = {
    "TIMEOUT": (30, 0.01),
    "RETRIES": (4, 0),
    "RETRY_WAIT": (1, 0),
    "CONNECTIONS": (8, 1),
}
_LONGEST_WAIT = 60
_thread = threading.local()


def setting(key: str) -> float:
    name, (default, least) = f"HEP_DATASETS_{key}", _DEFAULT_AND_LEAST[key]
    try:
        value = float(os.environ.get(name) or default)
    except ValueError:
        value = math.nan
    if not least <= value <= 1e6:
        raise Error(f"{name} must be a number from {least} to 1000000, not {os.environ[name]!r}")
    return value


def retried(url: Url, attempt: Callable[[], Result]) -> Result:
    """Raises `OSError` if the server refuses, and `InterruptedBuildError` if it keeps failing.

    Neither is chained to the library's exception, which may hold the URL's credentials.
    """
    attempts, wait = int(setting("RETRIES")) + 1, setting("RETRY_WAIT")
    abandoned = getattr(_thread, "abandoned", threading.Event())
    for made in range(1, attempts + 1):
        refused = None
        try:
            return attempt()
        except Error:
            raise
        except RefusalError as error:
            refused = OSError(error.args[0], _brief(url, error.args[1]))
        except Exception as error:
            fault = _brief(url, f"{type(error).__name__}: {error}").rstrip(": ")
            if isinstance(error, TimeoutError):
                fault = (
                    f"no answer in {setting('TIMEOUT'):g} s; HEP_DATASETS_TIMEOUT sets that limit"
                )
        if refused:
            raise refused
        if made == attempts or abandoned.wait(wait * random.uniform(0.75, 1.25)):
            break
        wait = min(2 * wait, max(wait, _LONGEST_WAIT))
    raise InterruptedBuildError(
        f"cannot read from {url.host or url.scheme} after {made} attempt{'s' * (made > 1)} ({fault}); "
        "run the same command to resume once the server is back"
    )


def _brief(url: Url, text: str) -> str:
    return " ".join(url.scrubbed(text).split())[:300]


def at_once(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The results in order. After the first exception no item starts, and none is tried again."""
    if len(items) < 2:
        return list(map(function, items))
    abandoned = threading.Event()
    pool = concurrent.futures.ThreadPoolExecutor(
        int(setting("CONNECTIONS")), initializer=setattr, initargs=(_thread, "abandoned", abandoned)
    )
    try:
        futures = [pool.submit(function, item) for item in items]
        for future in concurrent.futures.as_completed(futures):
            future.result()
        return [future.result() for future in futures]
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)
