"""YAML as plain values that remember their lines."""

import re
import unicodedata
from dataclasses import dataclass, field

import yaml

from ..errors import InputError

type Location = tuple[str | int, ...]

MAX_BYTES = 2**20
MAX_VALUES = 100_000
MAX_DEPTH = 30

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,30}")
_DECIMAL = re.compile(r"-?((0|[1-9][0-9]*)?\.[0-9]+([eE][+-]?[0-9]+)?|[1-9][0-9]*[eE][+-]?[0-9]+)")
_ADVICE = {
    "'\\t'": "Indent with spaces, not tabs.",
    "'`'": "Remove the ``` lines.",
    "alias": 'Put quotation marks around a value that starts with *, as in "*_spend".',
    "escape": "Write paths with / or put them in single quotation marks.",
    "'%'": "Put quotation marks around a value that starts with %.",
}


@dataclass
class Document:
    name: str
    values: object = None
    lines: dict[Location, int] = field(default_factory=dict)

    def place(self, location: Location) -> str:
        """The file and the line of the key at `location`, or of the nearest key above it."""
        while location and location not in self.lines:
            location = location[:-1]
        return f"{self.name}, line {self.lines[location]}" if location else self.name


def read_document(content: bytes, name: str) -> Document:
    """Only true, false, null and plain numbers are typed, so that NO, on and 007 stay the names they are."""
    if len(content) > MAX_BYTES:
        raise InputError(f"{name}: {len(content):,} bytes are past the limit of {MAX_BYTES:,}.")
    try:
        root = yaml.compose(content, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        # PyYAML's own error quotes the line, which may hold a secret, so it is not chained.
        pasted = " Replace its no-break spaces with plain ones." if "\xa0".encode() in content else ""
        raise InputError(_explain(error, name) + pasted) from None
    except yaml.YAMLError:
        raise InputError(f"{name}: this is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{name}: the settings are nested too deeply.") from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{name}: there are no settings in it. It needs at least sales: and spend:.")
    document = Document(name)
    problems: list[str] = []
    document.values = _value(root, (), document, problems)
    if problems:
        raise InputError(*problems)
    return document


def _explain(error: yaml.MarkedYAMLError, name: str) -> str:
    cause = ", ".join(filter(None, (error.context, error.problem)))
    advice = next(
        (advice for sign, advice in _ADVICE.items() if sign in cause),
        "Check the indentation, the space after each colon, "
        "and that brackets and quotation marks are closed.",
    )
    lines = sorted({mark.line + 1 for mark in (error.context_mark, error.problem_mark) if mark})
    return f"{name}, line {' to '.join(map(str, lines))}: this is not valid YAML ({cause}). {advice}"


def _value(node: yaml.Node, location: Location, document: Document, problems: list[str]) -> object:
    document.lines.setdefault(location, node.start_mark.line + 1)
    if len(location) > MAX_DEPTH or len(document.lines) > MAX_VALUES:
        raise InputError(f"{document.place(location)}: the settings are nested too deeply or are too many.")
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, location, document, problems)
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, (*location, i), document, problems) for i, item in enumerate(node.value)]
    text = unicodedata.normalize("NFC", node.value)
    if not isinstance(node, yaml.ScalarNode) or node.style:
        return text
    if _WHOLE.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else _WORDS.get(text.lower(), text.strip())


def _mapping(
    node: yaml.MappingNode, location: Location, document: Document, problems: list[str]
) -> dict[str, object]:
    values: dict[str, object] = {}
    for key_node, value_node in node.value:
        line = key_node.start_mark.line + 1
        if not isinstance(key_node, yaml.ScalarNode):
            raise InputError(f"{document.name}, line {line}: a key must be a plain name. Put it in quotes.")
        key = unicodedata.normalize("NFC", key_node.value).strip()
        if key in values:
            problems.append(
                f'{document.name}, line {line}: "{key}" is already set on line '
                f"{document.lines[*location, key]}. Keep one of the two."
            )
            continue
        document.lines[*location, key] = line
        values[key] = _value(value_node, (*location, key), document, problems)
    merged = values.pop("<<", {})
    if not isinstance(merged, dict):
        raise InputError(f"{document.place((*location, '<<'))}: << takes one block of settings.")
    # A heading with nothing under it, as is left when its lines are commented out, means the defaults.
    return {key: value for key, value in (merged | values).items() if location or value is not None}
