"""The saved view that shows ROAS beside each run and charts it by week, and the address that opens it."""

import json
from collections.abc import Iterable

from ..config import Project

# MLflow has no API for saved views. Its UI keeps each as JSON in such a tag of the experiment.
VIEW_TAG = "mlflow.sharedViewState.roas"
RECEIPT = "mlflow-receipt"
_LONGEST_TAG = 20_000


def saved_view(metrics: Iterable[str]) -> str:
    """Return the tag's value, with as many of the channels as fit in it."""
    roas = sorted(name for name in metrics if name.startswith("roas/"))
    widths = {"attributes.`Run Name`": 300, "tags.`status`": 100, "tags.`latest`": 70}
    columns = [*widths, *(f"metrics.`{name}`" for name in roas), "tags.`reason`"]
    chart = {"type": "SCATTER", "metricSectionId": "weeks", "xaxis": {"key": "last_week", "type": "PARAM"}}
    state = {
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": widths | {"tags.`reason`": 600},
        "compareRunCharts": [
            chart | {"uuid": name, "yaxis": {"key": name, "type": "METRIC"}} for name in roas
        ],
        "compareRunSections": [{"uuid": "weeks", "name": "ROAS by week", "display": True, "columns": 2}],
        "isAccordionReordered": True,
        "runsHiddenMode": "SHOW_ALL",
    }
    view = json.dumps({"name": "ROAS", "createdAt": 0, "state": json.dumps(state)})
    return view if len(view) <= _LONGEST_TAG else saved_view(roas[:-1])


def runs_page(project: Project | None) -> str:
    """Return the page of the project's runs, for `Addresses.mlflow_page`, or else the list of experiments."""
    if not (project and (project.state / RECEIPT).exists()):
        return "experiments?workflowType=machine_learning"
    experiment = (project.state / RECEIPT).read_text(errors="replace").partition(" ")[0]
    return f"experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey=roas"
