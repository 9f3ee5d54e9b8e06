"""A part of a lab study, as a job that a worker runs."""

from pathlib import Path

import dagster as dg

from .deploy.crashes import RETRY_A_CRASH


class Part(dg.Config):
    folder: str
    world: str
    seeds: list[int]
    tests: list[int]
    models: list[str]
    project: str | None = None


@dg.op
def fit_businesses(context: dg.OpExecutionContext, config: Part) -> None:
    from mmm_pipeline.lab.own import on_own_spend
    from mmm_pipeline.lab.study import Study, run_study

    if not Path(config.folder).is_dir():
        raise dg.Failure(
            f"This worker cannot see {config.folder}. Give --out a folder on the shared storage."
        )
    study = Study([config.world], config.seeds, config.tests, config.models)
    if config.project:
        study = on_own_spend(study, Path(config.project))
    # A file of its own, since appends from two hosts can overwrite each other.
    run_study(study, Path(config.folder), file=f"estimates-{context.run.run_id}.jsonl", slots=1)


@dg.job(tags=RETRY_A_CRASH)
def lab_part() -> None:
    """A few businesses of a lab study. `mmm lab` queues these."""
    fit_businesses()
