"""The refit that all the steps of a Dagster run share."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path

import dagster as dg

from mmm_pipeline.config import load_project
from mmm_pipeline.errors import InputError
from mmm_pipeline.stages import Refit, open_refit
from mmm_pipeline.stages.webhook import call_webhook

from .crashes import process_tag


def refit_resource(folder: Path) -> dg.ResourceDefinition:
    as_of = dg.Field(
        str, is_required=False, description="Use only what was known on this day, as YYYY-MM-DD."
    )

    @dg.resource(config_schema={"as_of": as_of}, description="The project, locked for the length of the run.")
    def refit(context: dg.InitResourceContext) -> Iterator[Refit]:
        assert context.instance and context.run and context.log
        context.instance.add_run_tags(context.run.run_id, process_tag())
        try:
            project = load_project(folder)
        except InputError as error:
            call_webhook(None, "failed", None, list(error.problems))
            raise dg.Failure(str(error), allow_retries=False) from None
        day = context.resource_config.get("as_of")
        with open_refit(project, date.fromisoformat(day) if day else None, context.log.warning) as opened:
            opened.dagster_run_id = context.run.run_id
            context.instance.add_run_tags(context.run.run_id, run_tags(opened))
            yield opened
            for notice in dict.fromkeys(opened.notices):
                context.log.warning(notice)

    return refit


def run_tags(refit: Refit) -> dict[str, str]:
    return {"mmm/refit": refit.draft.id} | ({"mmm/as_of": str(refit.as_of)} if refit.as_of else {})
