"""Where each run stands now. A rollback is recorded under the run that it restores, but also withdraws others."""

from dataclasses import dataclass
from typing import Literal

from ..config import Project
from .releases import PUBLISHING, decisions


@dataclass(frozen=True)
class Standing:
    status: Literal["published", "released", "withdrawn", "held", "archived"]
    decided_by: str
    reason: str

    @property
    def was_published(self) -> bool:
        return self.status not in ("held", "archived")


def standings(project: Project) -> dict[str, Standing]:
    """Return the standing of each run that has been judged, by its id."""
    found: dict[str, Standing] = {}
    published: list[str] = []
    for decision in decisions(project):
        run_id, action, person = decision.run_id, decision.action, decision.decided_by
        if action == "rolled back" and run_id in published:
            kept = published.index(run_id) + 1
            withdrawn = set(published[kept:]) - set(published[:kept])
            found |= dict.fromkeys(withdrawn, Standing("withdrawn", person, decision.reason))
            del published[kept:]
        elif action in PUBLISHING:
            published.append(run_id)
        if action == "rolled back":
            found[run_id] = Standing("published", person, f"Restored by a rollback: {decision.reason}")
        else:
            found[run_id] = Standing(action, person, decision.reason)
    return found
