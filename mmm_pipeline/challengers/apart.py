"""Runs the user's function in a process of its own, so that a hang or a crash in it costs only its challenger."""

import os
import pickle
import signal
import subprocess
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from threading import Timer

from ..config import Project
from ..config.secrets import redact
from ..errors import InputError
from ..files import write_text
from .answers import Answers, Questions

_GRACE_SECONDS = 10


def answer_apart(project: Project, name: str, asked: Questions) -> Answers:
    """Raise InputError with the cause if it gives no answers. What it prints goes to a log."""
    own, log = project.settings.challengers[name], project.state / "challengers" / f"{name}.log"
    seconds, late = 60 * own.timeout_minutes, False
    with TemporaryDirectory() as folder:
        asking, answering, printed = (Path(folder, file) for file in ("asked", "answers", "printed"))
        asking.write_bytes(pickle.dumps((asked, own.function, own.anchors, seconds)))
        # Celery's workers may not start a multiprocessing.Process. A session of its own takes in its chains.
        command = [sys.executable, "-P", "-u", "-m", __name__, folder]
        with printed.open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            child = subprocess.Popen(command, cwd=project.folder, start_new_session=True, **streams)  # type: ignore[call-overload]
        try:
            child.wait(seconds)
        except subprocess.TimeoutExpired:
            late = True
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        result = pickle.loads(answering.read_bytes()) if answering.exists() else None
        if isinstance(result, Answers):
            return result
        write_text(log, redact(printed.read_text("utf-8", "replace")))
    if late:
        result = f"It did not finish in {own.timeout_minutes:g} minutes (timeout_minutes)."
    cause = result or f"Its process ended with exit code {child.returncode}."
    raise InputError(f"{cause} See {log.relative_to(project.folder)}.")


def _main(folder: Path) -> None:
    asked, function, use_anchors, seconds = pickle.loads((folder / "asked").read_bytes())
    # If the run is killed, no one else would end this process.
    last_resort = Timer(seconds + _GRACE_SECONDS, os.killpg, (os.getpid(), signal.SIGKILL))
    last_resort.daemon = True
    last_resort.start()
    sys.path.append(str(Path.cwd()))  # Last, so that no file of the project hides a library.
    sys.dont_write_bytecode = True
    result: Answers | str
    try:
        build = resolve_name(function)
        from .stock_model import answer_with_stock

        result = answer_with_stock(asked, build, use_anchors=use_anchors)
    except Exception as error:
        traceback.print_exc()
        result = cause_of(error)
    (folder / "answers").write_bytes(pickle.dumps(result))


def cause_of(error: Exception) -> str:
    return (
        str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {str(error).rstrip('.')}."
    )


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
