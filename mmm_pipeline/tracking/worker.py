"""The logging process: one pass over the outbox for each line read. It ends when its parent does."""

import gc
import os
import sys
import traceback
from textwrap import shorten

from filelock import FileLock

from ..config import load_project
from .addresses import without_login
from .tracker import Logged


def main(folder: str) -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # MLflow prints links on standard output.
    gc.set_threshold(200_000)  # The imports make many objects and no garbage.
    from .store import open_store
    from .sync import sync_outbox

    project = load_project(folder)
    client = open_store(project.home)
    for _ in sys.stdin:
        try:
            # The child of a killed run may still be at work.
            with FileLock(project.state / "mlflow-sync.lock"):
                logged = sync_outbox(client, project)
        except Exception as error:
            print(without_login(traceback.format_exc()), file=sys.stderr)
            logged = Logged(error=f"{shorten(without_login(str(error)), 160)} (see .mmm/mlflow.log).")
        print(logged.model_dump_json(), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
