"""Wall time and peak memory, compile caches, and Markdown. It imports nothing that a timed call would need."""

import os
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import psutil

COMPILING = "Compiling the model"
MEMORY = (
    "Times are wall seconds. Memory is the peak of a process and its children together, read every 25 ms."
)
_EVERY = 0.025


@dataclass
class Cost:
    seconds: float = 0.0
    gigabytes: float = 0.0

    def __str__(self):
        seconds = f"{self.seconds:.{2 if self.seconds < 1 else 1}f} s"
        return f"{seconds}, {self.gigabytes:.2f} GB" if self.gigabytes else seconds


class Verdict(NamedTuple):
    target: int
    asked: str
    found: str
    met: bool


@contextmanager
def watching(pid=None):
    """The cost of the block to a process, by default this one.

    The kernel's own peak would leave out the children, and a new process inherits its parent's.
    """
    cost, over, root = Cost(), threading.Event(), psutil.Process(pid)

    def watch():
        family, listed = [root], time.monotonic()
        while True:
            with suppress(psutil.NoSuchProcess):
                if time.monotonic() > listed:
                    family, listed = [root, *root.children(recursive=True)], time.monotonic() + 0.5
                cost.gigabytes = max(cost.gigabytes, sum(each.memory_info().rss for each in family) / 1e9)
            if over.wait(_EVERY):
                return

    started, watcher = time.perf_counter(), threading.Thread(target=watch)
    watcher.start()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - started
        over.set()
        watcher.join()


def command(*arguments, **popen):
    """The cost of a whole process, and what it printed on standard output and standard error."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, arguments)), text=True, **streams, **popen) as process:
        with watching(process.pid) as cost:
            out, err = process.communicate()
        assert process.returncode == 0, f"{arguments}: exit code {process.returncode}\n{err}"
    return cost, out, err


@contextmanager
def empty_caches():
    """Processes that start in this block share compile caches of their own. Gives the folder that holds them."""
    with TemporaryDirectory() as name:
        places = {"NUMBA_CACHE_DIR": f"{name}/numba", "PYTENSOR_FLAGS": f"base_compiledir={name}/pytensor"}
        with patch.dict(os.environ, places):
            yield Path(name)


def print_table(title, header, rows, *notes):
    lines = [header, ["---"] * len(header), *rows]
    table = "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
    print(f"\n### {title}", table, *notes, sep="\n\n", flush=True)
