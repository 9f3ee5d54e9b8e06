import subprocess
import threading

import pytest

from mmm_pipeline.files import replacing, write_text
from mmm_pipeline.locks import is_held, locked


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "record"
    write_text(path, "old")
    with pytest.raises(OSError), replacing(path) as partial:
        partial.write_text("half")
        raise OSError
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_the_state_folder_keeps_itself_out_of_git(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    with locked(tmp_path / ".mmm" / "run.lock", "A run is in progress."):
        (tmp_path / ".mmm" / "mlflow.log").write_text("a log")
    write_text(tmp_path / "out" / "releases.jsonl", "{}")
    seen = subprocess.check_output(["git", "status", "--porcelain", "-uall"], cwd=tmp_path, text=True)
    assert seen.split() == ["??", "out/releases.jsonl"]


def test_whoever_waits_for_a_lock_says_what_for(tmp_path):
    path, said, waiting = tmp_path / "lock", [], threading.Event()

    def second():
        with locked(path, "A backup is running.", lambda text: (said.append(text), waiting.set())):
            said.append("entered")

    with locked(path, "Unused."), locked(path, "Unused."):
        thread = threading.Thread(target=second)
        thread.start()
        assert waiting.wait(60) and is_held(path) and "entered" not in said
    thread.join()
    assert said == ["A backup is running. Waiting for it to end.", "entered"] and not is_held(path)
