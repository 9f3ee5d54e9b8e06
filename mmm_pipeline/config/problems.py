"""Pydantic's errors as messages with the line, the key and the way out."""

import re
from collections.abc import Iterator
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ..errors import InputError, suggest
from .document import Document, Location
from .secrets import hide_addresses

_EXPECTED = {
    "model_type": "a block of settings, each on an indented line as key: value",
    "dict_type": "names with their values, as in {name: value}",
    "tuple_type": "a list, as in [a, b]",
    "string_type": "one name or text, in quotation marks if need be",
    "float_parsing": "a plain number, such as 0.4 or 1200000",
    "int_parsing": "a whole number",
    "date_from_datetime_parsing": "a date such as 2025-03-18",
    "date_from_datetime_inexact": "a date such as 2025-03-18",
}


def validate[Model: BaseModel](model: type[Model], document: Document) -> Model:
    try:
        return model.model_validate(document.values)
    except ValidationError as error:
        # A list is reported as too short when its only entry is at fault, which says nothing more.
        details = [each for each in error.errors() if each["type"] != "too_short" or not each["input"]]
        messages = (_message(model, document, detail) for detail in details or error.errors())
        # Pydantic's own error quotes every value, and a webhook's address is its password.
        raise InputError(*dict.fromkeys(messages)) from None


def _message(model: type[BaseModel], document: Document, detail: ErrorDetails) -> str:
    location, kind, value = _as_written(detail["loc"], document), detail["type"], detail["input"]
    place, key = document.place(location), hide_addresses(_key(location))
    if kind == "missing":
        return f'{place}: {key or "the file"} needs "{detail["loc"][-1]}". Add it.'
    if kind == "extra_forbidden":
        parent = f" under {_key(location[:-1])}" if location[:-1] else ""
        typed = hide_addresses(str(location[-1]))
        return f'{place}: "{typed}" is not a setting{parent}. {_advice(model, detail["loc"])}'
    if kind == "value_error":
        return f"{place}: {key}: {hide_addresses(detail['msg']).removeprefix('Value error, ').rstrip('.')}."
    if "webhook" in location:
        return f"{place}: {key} should be one address that starts with https://. Paste it whole."
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", detail["ctx"]["expected"])
        return f'{place}: {key} cannot be "{hide_addresses(str(value))}". {suggest(str(value), choices)}'
    if kind == "too_short" and not value:
        return f"{place}: {key} is empty. Fill it in."
    expected = _EXPECTED.get(kind) or detail["msg"].removeprefix("Input should be ")
    shapes = {type(None): "empty", list: "a list", dict: "a block of settings"}
    found = shapes.get(type(value)) or f'"{hide_addresses(str(value))[:60]}"'
    verb = "It should be " if expected != detail["msg"] else ""
    return f"{place}: {key} is {found}. {verb}{expected}."


def _as_written(location: Location, document: Document) -> Location:
    """Without the steps that a short form or a union adds, which the user never wrote."""
    written: Location = ()
    for step in location:
        if (*written, step) in document.lines:
            written = (*written, step)
    return written


def _key(location: Location) -> str:
    return "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in location).lstrip(".")


def _advice(model: type[BaseModel], location: Location) -> str:
    section, key = model, str(location[-1])
    for step in location[:-1]:
        if step in section.model_fields:
            kinds = list(_sections(section.model_fields[str(step)].annotation))
            # Where a setting can be of several kinds, the location names the one that was tried.
            section = next((kind for kind in kinds if kind.__name__ in location), (*kinds, section)[0])
    homes = [
        f"under {name}"
        for name, field in model.model_fields.items()
        if any(key in other.model_fields and other is not section for other in _sections(field.annotation))
    ]
    if key in model.model_fields:
        homes = ["at the top level, without indentation"]
    return f"It belongs {' or '.join(homes)}." if homes else suggest(key, section.model_fields)


def _sections(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation) or filter(None, [getattr(annotation, "__value__", None)]):
        yield from _sections(inner)
