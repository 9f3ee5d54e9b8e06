import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from mmm_pipeline.config import Project
from mmm_pipeline.errors import InputError
from mmm_pipeline.saved import Conflict, Content, Store

CONTENT = Content(
    start="2027-01-04",
    end="2027-01-17",
    calendar={"tv": [1.5, 2]},
    changes={},
    typed={},
    run_id="r",
    forecast=1,
)


@pytest.fixture
def store(tmp_path):
    return Store(Project(tmp_path, None))


def attempts(save, count=8):
    """Whether each of several saves at once went through, or else its error."""
    with ThreadPoolExecutor(count) as pool:
        return [each.exception() or each.result() for each in [pool.submit(save, i) for i in range(count)]]


def test_of_people_who_save_over_one_revision_at_once_one_wins_and_the_rest_are_told(store):
    first = store.save("lean", CONTENT)
    results = attempts(lambda i: store.save(f"lean {i}", CONTENT, (first.id, first.revision)))
    (winner,) = (each for each in results if not isinstance(each, Conflict))
    assert store.all() == ([winner], []) and winner.revision == 2
    with pytest.raises(Conflict):
        store.delete(first.id, first.revision)


def test_a_name_is_taken_once_and_is_never_a_path(store):
    results = attempts(lambda i: store.save("../Lean".upper() if i % 2 else "../Lean", CONTENT))
    (winner,) = (each for each in results if not isinstance(each, InputError))
    assert [path.name for path in store.folder.iterdir()] == [f"{winner.id}.json"]
    assert store.get(f"../saved_scenarios/{winner.id}") is None


def test_a_deleted_scenario_cannot_be_saved_over_and_can_be_moved_back(store):
    saved = store.save("lean", CONTENT)
    store.delete(saved.id, 1)
    with pytest.raises(Conflict, match="deleted"):
        store.save("lean", CONTENT, (saved.id, 1))
    (store.folder / "deleted" / f"{saved.id}.json").rename(store.folder / f"{saved.id}.json")
    assert store.get(saved.id) == saved


def test_a_damaged_file_and_a_later_format_are_named_and_harm_no_other(store):
    whole, cut, later = (store.save(name, CONTENT) for name in "abc")
    (store.folder / f"{cut.id}.json").write_text('{"format": 1, "na')
    (store.folder / f"{later.id}.json").write_text(json.dumps({"format": 2}))
    found, problems = store.all()
    assert found == [whole] and len(problems) == 2
    assert f"{cut.id}.json is damaged" in str(problems) and f"{later.id}.json has format 2" in str(problems)
