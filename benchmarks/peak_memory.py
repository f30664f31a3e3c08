"""Runs a command, and prints the most resident memory that it ever had, in bytes.

    python benchmarks/peak_memory.py COMMAND...

This is a small process of its own because Linux starts a child's count at its parent's peak.
"""

import os
import sys

BYTES_PER_KILOBYTE = 1024

if __name__ == "__main__":
    command = sys.argv[1:]
    pid = os.posix_spawnp(command[0], command, os.environ)
    _, wait_status, usage = os.wait4(pid, 0)
    print(usage.ru_maxrss * BYTES_PER_KILOBYTE)
    sys.exit(os.waitstatus_to_exitcode(wait_status))
