"""What a fresh Python process costs from start to end."""

import subprocess
import sys
from collections.abc import Mapping
from typing import NamedTuple

# A child's peak memory starts from its parent's, so a small process starts it.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def python(*arguments: object, environment: Mapping[str, str] | None = None) -> Cost:
    command = [sys.executable, "-c", LAUNCHER, *map(str, arguments)]
    return Cost(*map(float, subprocess.check_output(command, env=environment).split()))
