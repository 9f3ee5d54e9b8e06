"""mmm.yaml: what is accepted, and what a mistake is told."""

import json
import re
from pathlib import Path

import pytest

from mmm_pipeline.config import Settings, load_project
from mmm_pipeline.config.sources import Control, Rule, SalesSource, SpendSource
from mmm_pipeline.errors import InputError

BASE = """\
sales:
  file: sales.csv
  date: week
  outcome: revenue
spend:
  - file: media.csv
    date: week
    channels: [tv]
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "mmm.yaml").write_text(text, encoding=encoding)
        return load_project(tmp_path).settings

    return load


def test_words_that_yaml_would_convert_stay_names(load):
    settings = load(
        BASE.replace("[tv]", "{NO: on, 007: 12:30, 2024: yes, off: 2024-01-01}") + "model: {holidays: NO}"
    )
    columns = {name: rules[0].match for name, rules in settings.spend[0].channels.items()}
    assert columns == {"NO": "on", "007": "12:30", "2024": "yes", "off": "2024-01-01"}
    assert settings.model.holidays == "NO"


def test_switches_numbers_and_empty_headings_read_as_meant(load):
    settings = load(BASE + "model: {bias_terms: off}\nplan: {budget: 1.2e6}\ngate:\n", "utf-16")
    assert (settings.model.bias_terms, settings.plan.budget) == (False, 1_200_000)


def test_a_block_can_be_reused(load):
    settings = load(
        "sales:\n  <<: &same {file: a.csv, date: day}\n  outcome: y\nspend: {<<: *same, channels: tv}"
    )
    assert settings.spend[0].file == "a.csv"


def test_settings_survive_json(load):
    settings = load(
        BASE.replace("revenue", "y\n  controls: [a, {b: {column: c, rollup: sum}}]")
        + "    ended: tv\nend: 2024-05-05"
    )
    assert Settings.model_validate(json.loads(settings.model_dump_json())) == settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "margn: 0.4", 'line 9: "margn" is not a setting. Did you mean "margin"?'),
        (BASE + "    shet: a", 'line 9: "shet" is not a setting under spend[1]. Did you mean "sheet"?'),
        (
            BASE + "plan:\n  max_mov: 1",
            'line 10: "max_mov" is not a setting under plan. Did you mean "max_move"?',
        ),
        (BASE + "budget: 5", "It belongs under plan."),
        (BASE + "    margin: 0.4", "It belongs at the top level"),
        (BASE + "margin: 0.4\nmargin: 0.5", 'line 10: "margin" is already set on line 9'),
        (BASE.replace("[tv]", "{tv: a, tv: b}"), 'line 8: "tv" is already set'),
        (BASE.replace("[tv]", "[{tv: a}, {tv: b}]"), '"tv" is listed twice'),
        (BASE.replace("  outcome: revenue\n", ""), 'line 1: sales needs "outcome"'),
        (BASE + "margin: 40%", 'line 9: margin is "40%". It should be a plain number'),
        (BASE + "margin: 40", "line 9: margin: 40% is written 0.4"),
        (BASE + "plan: {margin: 40}", "plan: margin: 40% is written 0.4"),
        (BASE + "plan: {scenarios: {a: {margin: 40}}}", 'scenario "a", margin: 40% is written 0.4'),
        (BASE + "plan: {max_move: 30}", "plan.max_move: 30% is written 0.3"),
        (BASE + "plan: {channels: {tv: {max_move: 5}}}", "5% is written 0.05"),
        (BASE + "interval: 90", 'line 9: interval is "90". It should be less than 1.'),
        (BASE + "week_start: mondy", 'Did you mean "monday"?'),
        (BASE + "exclude_weeks: [2024-01-01,\n  03/04/2024]", 'line 10: exclude_weeks[2] is "03/04/2024"'),
        (BASE + "    amount: cost", "line 6: spend[1]: channel_column and amount go together"),
        (BASE + "    encoding: klingon", "is not an encoding"),
        (BASE.replace("[tv]", '["re:("]'), "is not a regular expression"),
        (BASE.replace("[tv]", "*_spend"), "Put quotation marks around a value that starts with *"),
        (BASE.replace("  date", "\tdate", 1), "line 3: this is not valid YAML"),
        (BASE + "name: &a [*a]", "nested too deeply"),
        ("", "there are no settings"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_remedy(load, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(text)


def test_a_count_may_have_a_margin_above_one(load, tmp_path):
    load(BASE + "outcome_kind: count\nmargin: 40\nplan: {margin: 50}")
    assert load_project(tmp_path).settings.margin == 40


def test_all_mistakes_come_at_once(load):
    with pytest.raises(InputError) as raised:
        load(BASE + "    shet: a\nmargn: 0.4\ninterval: 2")
    assert len(raised.value.problems) == 3


def test_a_folder_without_settings_points_to_init(tmp_path):
    with pytest.raises(InputError, match="mmm init"):
        load_project(tmp_path)


@pytest.mark.parametrize(
    ("section", "page"),
    [
        (Settings, "settings.md"),
        *((section, "data.md") for section in (SalesSource, SpendSource, Rule, Control)),
    ],
)
def test_every_setting_is_in_the_docs(section, page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    assert [name for name in section.model_fields if f"`{name}" not in text] == []
