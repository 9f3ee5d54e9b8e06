"""The planner's time for an edit beside a call of `mmm plan`, and its answers to 20 people at once.

python -m benchmarks.planner [DEMO_FOLDER]
"""

import re
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import psutil
import requests

from mmm_pipeline.planning import Planning
from tests.support.deployment import MMM

PEOPLE, ROUNDS = 20, 5


def timed(cpu_seconds, work, *arguments):
    """Seconds on the clock, and of the processor."""
    clock, cpu = time.perf_counter(), cpu_seconds()
    work(*arguments)
    return time.perf_counter() - clock, cpu_seconds() - cpu


def children_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def gain_shown(url, fields):
    answer = requests.post(f"{url}/plan", fields, timeout=600)
    answer.raise_for_status()
    shown = re.search(r"Change in revenue</th>.*<span>([^<]+)</span>", answer.text)[1]
    return float(re.sub(r"[^\d-]", "", shown.replace("−", "-")))


def times(folder, url, server):
    """Every request is new to the server. The kinds take turns, so that a busy machine slows them alike."""
    months = Planning.load(folder).price().months["month"].unique()
    edits = {
        "An edit of the budget, with TV fixed": lambda i: {"budget": f"-{11 + i}%", "lock:tv": "on"},
        "An edit of a cell": lambda i: {f"{months[1]}:video": f"{200 + i}k"},
        "An edit of a price": lambda i: {"price:tv": f"+{11 + i}%"},
        "An edit of the dates": lambda i: {"end": f"{months[-2]}-{1 + 6 * i:02}"},
        "Optimise, or an edit after it": lambda i: {
            "budget": f"-{21 + i}%",
            "lock:tv": "on",
            "optimised": "on",
        },
    }
    taken = {name: [] for name in ("mmm plan", *edits)}
    gain_shown(url, {"optimised": "on"})
    for i in range(ROUNDS):
        command = [MMM, "plan", folder, "--budget", f"-{11 + i}%", "--lock", "tv"]
        taken["mmm plan"].append(
            timed(children_seconds, partial(subprocess.run, check=True, capture_output=True), command)
        )
        for name, fields in edits.items():
            taken[name].append(timed(lambda: sum(server.cpu_times()[:2]), gain_shown, url, fields(i)))
    medians = {name: [median(each) for each in zip(*pairs, strict=True)] for name, pairs in taken.items()}
    plan_clock, plan_cpu = medians["mmm plan"]
    for name, (clock, cpu) in medians.items():
        print(
            f"{name}: {clock:.3f} s ({clock / plan_clock:.3f} of mmm plan), CPU {cpu:.3f} s ({cpu / plan_cpu:.3f})"
        )


def crowd(folder, url):
    """Half of them optimise, and each asks something else. The answers are checked in another process."""
    planning = Planning.load(folder)
    asked = [
        (2 * i - PEOPLE + 1, planning.panel.paid[i % len(planning.panel.paid)], i % 2) for i in range(PEOPLE)
    ]
    forms = [
        {"budget": f"{change:+}%", f"lock:{name}": "on", "optimised": "on" * best}
        for change, name, best in asked
    ]
    started = time.perf_counter()
    with ThreadPoolExecutor(PEOPLE) as pool:
        shown = list(pool.map(lambda fields: gain_shown(url, fields), forms))
    seconds = time.perf_counter() - started
    right = 0
    for gain, (change, name, best) in zip(shown, asked, strict=True):
        ask = planning.optimise if best else planning.price
        right += (
            abs(gain - ask(budget_change=change / 100, channels={name: {"lock": "current"}}).summary["gain"])
            <= 0.5
        )
    print(f"{PEOPLE} people at once: {right} right answers, the last after {seconds:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
        if not (folder / "out" / "latest").exists():
            subprocess.run([MMM, "demo", folder], check=True, capture_output=True)
        with psutil.Popen(
            [MMM, "planner", folder, "--port", "0"], stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                url = server.stdout.readline().split()[-1]
                times(folder, url, server)
                crowd(folder, url)
            finally:
                server.terminate()
