"""What a result rests on: a fingerprint of each input, by the words that a message uses for it."""

from collections.abc import Iterable, Mapping
from importlib.metadata import version

from ..model.extensions import code_digest
from ..operations.triggers import plan_file_stamps, short_hash
from .session import Session

type Basis = dict[str, str]

DATA = "the settings that read the data"
MODEL = "the model's settings"
PLAN = "the plan's settings"
CHALLENGERS = "the challengers' settings"
OTHER = "other settings in mmm.yaml"
ANCHORS = "the anchors"
PUBLISHED = "the published run"
SETTINGS = (DATA, MODEL, PLAN, OTHER)

_OTHER_KEYS = {"name", "anchors", "margin", "interval", "experiments", "gate"}


class MixedInputs(Exception):
    """Stored results that do not belong together."""


def present_basis(session: Session) -> Basis:
    """Return the fingerprints of the project as it is now. The data get theirs when they are read."""
    settings = session.project.settings
    data = settings.model_dump_json(
        exclude={"model", "challengers", "plan", "schedule", "tracking", *_OTHER_KEYS}
    )
    return {
        DATA: short_hash(data, session.as_of, version("mmm-pipeline")),
        MODEL: short_hash(settings.model.model_dump_json(), code_digest(settings.model)),
        PLAN: short_hash(settings.plan.model_dump_json(), plan_file_stamps(session.project)),
        CHALLENGERS: short_hash(settings.model_dump_json(include={"challengers"})),
        OTHER: short_hash(settings.model_dump_json(include=_OTHER_KEYS)),
        ANCHORS: session.ledger_fingerprint,
        PUBLISHED: session.previous.id if session.previous else "",
    }


def combined(own: Basis, inputs: Iterable[tuple[str, Mapping[str, str]]]) -> Basis:
    """Return the basis of a result made from these named inputs, or raise MixedInputs if any two disagree."""
    found, origin = dict(own), dict.fromkeys(own, "")
    for name, basis in inputs:
        for part, fingerprint in basis.items():
            # It decides which anchors need a look, and never changes a fit. So a fit outlives a release.
            if part == PUBLISHED and part not in own:
                continue
            if found.setdefault(part, fingerprint) != fingerprint:
                made = f"Of {origin[part]} and {name}, one" if origin[part] else name
                raise MixedInputs(
                    f"{made} was made before a change to {part}. Materialize it again, with what lies "
                    "upstream of it, or run the whole job."
                )
            origin.setdefault(part, name)
    return found
