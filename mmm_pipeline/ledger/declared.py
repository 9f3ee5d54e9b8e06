"""The anchors that the tests in mmm.yaml will give, as far as they are known before any sales are read."""

import hashlib
from dataclasses import dataclass
from datetime import date

from ..config import Project
from ..config.experiments import DesignedTest, GeoTest
from ..errors import InputError
from ..tables import fold
from .design_file import GeoDesign, read_design
from .rules import MAX_ID


@dataclass(frozen=True)
class DeclaredAnchor:
    """`source` names the sales that it is read from, and `revision` changes with its declaration or its design.

    A design whose file cannot be read has one, under the test's own id, with no channel and no dates.
    """

    id: str
    test: str
    design: str
    source: str
    status: str
    revision: str
    channel: str = ""
    start: date | None = None
    end: date | None = None
    last_read: date | None = None

    @property
    def fields(self) -> dict[str, object]:
        """The cells of its row in the anchors table."""
        cells = {name: getattr(self, name) for name in ("id", "channel", "start", "end", "status")}
        return cells | {"read_until": self.last_read, "experiment": self.test * (self.test != self.id)}


def declared_anchors(project: Project) -> list[DeclaredAnchor]:
    """Never raises: it is the readout that reports a design's faults."""
    found = []
    for test in project.settings.experiments.tests:
        if isinstance(test, GeoTest):
            known = (test.id, test.id, test.design, test.origin, test.status, _revision(test))
            found.append(DeclaredAnchor(*known, test.channel, test.start, test.end, test.last_read))
            continue
        try:
            found += design_anchors(project, test, read_design(project.folder, test))
        except InputError:
            found.append(
                DeclaredAnchor(test.id, test.id, "factorial", test.design_file, test.status, _revision(test))
            )
    return found


def design_anchors(project: Project, test: DesignedTest, design: GeoDesign) -> list[DeclaredAnchor]:
    """Return one for each of the design's channels."""
    settings = project.settings
    sales = settings.experiments.geo_sales or settings.sales
    revision = _revision(test, design.geos, design.start, design.read_until, design.multiples.tolist())
    return [
        DeclaredAnchor(
            _anchor_id(test.id, channel),
            test.id,
            "factorial",
            sales.origin,
            "retired" if fold(channel) in map(fold, test.retired) else test.status,
            revision,
            channel,
            design.start,
            design.end,
            design.read_until,
        )
        for channel in design.channels
    ]


def _anchor_id(test: str, channel: str) -> str:
    name = f"{test}_{' '.join(channel.split())}"
    return name if len(name) <= MAX_ID else f"{name[: MAX_ID - 7]}_{_hash(channel)[:6]}"


def _revision(test: GeoTest | DesignedTest, *design: object) -> str:
    return _hash(test.model_dump_json(), *design)


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
