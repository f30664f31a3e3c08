"""Making a fork wait for the reads and compilations of other threads.

A child gets every lock as it was, but only the thread that forked. So it would wait for ever for a
lock that another thread held: Numba's compiler's, a module's that was being imported, or a cached
property's. That is common, because Grain reads ahead in threads and PyTorch's loader forks.
"""

import os
import threading
from collections import Counter

from numba.core.compiler_lock import global_compiler_lock


class _NoFork:
    """While a thread is inside `with no_fork:`, other threads' forks wait. It can be nested."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._depth_by_thread: Counter[int] = Counter()
        self._waiting_forks = 0

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._changed:
            while self._waiting_forks and thread not in self._depth_by_thread:
                self._changed.wait()
            self._depth_by_thread[thread] += 1

    def __exit__(self, *exception: object) -> None:
        thread = threading.get_ident()
        with self._changed:
            self._depth_by_thread[thread] -= 1
            if not self._depth_by_thread[thread]:
                del self._depth_by_thread[thread]
                self._changed.notify_all()

    def before_fork(self) -> None:
        """Returns when no other thread is inside, with the lock that keeps them out."""
        thread = threading.get_ident()
        self._changed.acquire()
        self._waiting_forks += 1
        try:
            while self._depth_by_thread.keys() - {thread}:
                self._changed.wait()
        finally:
            self._waiting_forks -= 1

    def after_fork_in_parent(self) -> None:
        self._changed.notify_all()
        self._changed.release()

    def after_fork_in_child(self) -> None:
        self._changed = threading.Condition()
        self._waiting_forks = 0


no_fork = _NoFork()

# Python runs the `before` that was registered last first. A read may need the compiler to finish.
os.register_at_fork(
    before=global_compiler_lock.acquire,
    after_in_parent=global_compiler_lock.release,
    after_in_child=global_compiler_lock.release,
)
os.register_at_fork(
    before=no_fork.before_fork,
    after_in_parent=no_fork.after_fork_in_parent,
    after_in_child=no_fork.after_fork_in_child,
)
