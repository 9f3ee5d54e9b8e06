"""Starts a project: brings its files into the folder and drafts mmm.yaml from their columns."""

import filecmp
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..config.project import SETTINGS_FILE
from ..errors import InputError
from ..tables import Table, read_table
from .guess import Draft, Profile, by_scale, guess_sales, guess_spend, is_count
from .wording import each, listing

_LARGEST_COPY = 200 * 2**20
_DATA_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
_ANCHOR_COLUMNS = ("id", "channel", "metric", "estimate")
_REQUIRED = ("file", "date", "outcome")
_OPTIONAL = """\
# margin: 0.4            # break-even ROAS is 1 / margin
# week_start: monday     # for daily data
# exclude_weeks: []      # weeks whose sales are missing or not to be trusted
# model:
#   holidays: US         # a country code
# plan:
#   weeks: 13            # the current plan is the latest 13 weeks of spend
#   max_move: 0.3        # per channel, against the current plan
"""


@dataclass(frozen=True)
class Started:
    path: Path
    is_complete: bool
    notices: tuple[str, ...]


def start_project(folder: Path, files: Sequence[Path], *, replace: bool = False) -> Started:
    """Without `files`, the data files that are already in the folder are used."""
    path = folder / SETTINGS_FILE
    if path.exists() and not replace:
        raise InputError(f"{path} already exists. Edit it, or replace it with --force.")
    files = [folder / file if not file.exists() and (folder / file).exists() else file for file in files]
    files = list(dict.fromkeys(files)) or [
        file
        for file in sorted([*folder.glob("[!.~]*"), *folder.glob("data/[!.~]*")])
        if file.suffix.lower() in _DATA_SUFFIXES
    ]
    tables = each(lambda file: read_table(file, name=str(file)), files)
    notices: list[str] = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        placed = {_place(file, folder, notices): table for file, table in zip(files, tables, strict=True)}
        text = "\n".join(_lines(folder.resolve().name, _merge_drops(placed), notices)) + "\n"
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(
            f"{error.filename} cannot be written ({error.strerror}). Choose another folder."
        ) from error
    return Started(path, "# TODO" not in text, tuple(notices))


def _place(file: Path, folder: Path, notices: list[str]) -> str:
    """The file's path in mmm.yaml. A small outside file is copied in, so that the folder can be moved."""
    file, folder = file.resolve(), folder.resolve()
    if file.is_relative_to(folder):
        return file.relative_to(folder).as_posix()
    copy = folder / "data" / file.name
    taken = copy.exists() and not filecmp.cmp(file, copy, shallow=False)
    if taken or file.stat().st_size > _LARGEST_COPY or file.suffix.lower() not in _DATA_SUFFIXES:
        return file.as_posix()
    copy.parent.mkdir(exist_ok=True)
    shutil.copyfile(file, copy)
    notices.append(f"{file.name} was copied to {copy.parent}. Put newer data there.")
    return f"data/{file.name}"


def _merge_drops(tables: dict[str, Table]) -> dict[str, Table]:
    """Files with the same columns, whose names differ only in their numbers, become one glob."""
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for file, table in tables.items():
        parent, slash, name = file.rpartition("/")
        groups.setdefault((parent + slash + re.sub(r"\d([\d_-]*\d)?", "*", name), table.header), []).append(
            file
        )
    return {
        pattern if len(files) > 1 else files[0]: Table.concat(pattern, [tables[file] for file in files])
        for (pattern, _), files in groups.items()
    }


def _lines(name: str, tables: dict[str, Table], notices: list[str]) -> Iterator[str]:
    anchors = [file for file, table in tables.items() if all(map(table.find, _ANCHOR_COLUMNS))]
    profiles = [Profile.of(file, table) for file, table in tables.items() if file not in anchors]
    sales, spend, controls = _sources(profiles)
    yield "# Drafted from the files' columns. Review each guess, then run: mmm check"
    yield f"name: {_scalar(name)}"
    yield "sales:"
    yield from _block(sales, "  ", "  ")
    for heading, sources in (("spend", spend), ("controls", controls)):
        yield from [f"{heading}:"] if sources else []
        for source in sources:
            yield from _block(source, "  - ", "    ")
    if is_count(sales["outcome"]) and not sales["outcome_times"]:
        yield "outcome_kind: count  # guess"
    yield f"anchors: {_scalar(anchors[0])}" if anchors else "# anchors: anchors.csv  # experiment results"
    yield _OPTIONAL.rstrip()
    for profile in profiles:
        own = [source for source in (sales, *spend, *controls) if source["file"] == profile.file]
        if not own:
            notices.append(f"{profile.file} is not used: no sales, spend or controls were recognised in it.")
        used = {name for source in own for value in source.values() for name in _names(value)}
        if unused := [_scalar(name) for name in profile.numbers + profile.texts if name not in used]:
            yield f"# Not used from {_scalar(profile.file)}: {listing(unused, 60)}"


def _sources(profiles: list[Profile]) -> tuple[Draft, list[Draft], list[Draft]]:
    def sales_first(profile: Profile) -> tuple[bool, bool, int]:
        # An ad platform's conversions are not the business's sales.
        return not profile.outcome, bool(profile.costs), profile.outcome[0] if profile.outcome else 0

    chosen = min(profiles, key=sales_first, default=Profile("", None, [], [], {}))
    sales = guess_sales(chosen)
    others = [profile for profile in profiles if profile is not chosen and profile.date]
    guesses = {
        profile.file: guess_spend(profile, sales, not profile.controls or bool(profile.costs))
        for profile in others
    }
    for profile in others if not any(guesses.values()) else ():
        guesses[profile.file] = guess_spend(profile, sales, True)
    if len(chosen.costs) > 1 or not any(guesses.values()):
        guesses = {chosen.file: guess_spend(chosen, sales, True)} | guesses
    controls = [
        profile.source(bool(sales["geo"])) | {"controls": profile.controls}
        for profile in others
        if profile.controls
    ]
    spend = [part for source in guesses.values() if source for part in by_scale(source)]
    return sales, spend or [{"file": None, "date": None, "channels": {"tv": None}}], controls


def _names(value: object) -> list[object]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [value]


def _block(source: Draft, first_indent: str, indent: str) -> Iterator[str]:
    for key, value in source.items():
        start = f"{first_indent if key == 'file' else indent}{key}:"
        if isinstance(value, dict) and value:
            yield f"{start}  # guess; name: column"
            yield from (f"{indent}  {_scalar(name)}: {_scalar(column)}" for name, column in value.items())
        elif isinstance(value, list) and value:
            yield f"{start}  # guess"
            yield from (f"{indent}  - {_scalar(name)}" for name in value)
        elif value or key in _REQUIRED:
            yield f"{start} {_scalar(value)}" + ("  # guess" if value and key != "file" else "")


def _scalar(value: object) -> str:
    if value is None or value == "":
        return " # TODO"
    is_plain = isinstance(value, str) and re.fullmatch(r"[^\W\d][\w ./()-]*(?<! )", value)
    if is_plain and str(value).lower() not in ("true", "false", "null", "yes", "no", "on", "off"):
        return str(value)
    return json.dumps(value, ensure_ascii=False)
