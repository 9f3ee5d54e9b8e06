"""`mmm lab`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import MofNCompleteColumn, Progress

from ...errors import InputError
from ..console import err, print_table

app = typer.Typer()


@app.command()
def lab(
    worlds: Annotated[
        str, typer.Option(help="Names with commas between, or `all`.")
    ] = "clean,real,adversarial",
    businesses: Annotated[int, typer.Option(help="How many to simulate in each world.")] = 20,
    tests: Annotated[str, typer.Option(help="The numbers of experiments to try.")] = "0,1,3,5",
    models: Annotated[str, typer.Option(help="Add pymc-marketing for the peer.")] = "naive,calibrated",
    seed: Annotated[int, typer.Option(min=0, help="The first business's seed.")] = 1000,
    project: Annotated[Path | None, typer.Option(help="Use this project's spend and model settings.")] = None,
    out: Annotated[Path, typer.Option(help="The study's folder. A study resumes from it.")] = Path("lab"),
) -> None:
    """Grade the model on simulated businesses, where the truth is known."""
    from ...config.cluster import on_cluster
    from ...lab.grades import channel_table, grade
    from ...lab.own import by_channel, on_own_spend
    from ...lab.publish import publish_study
    from ...lab.study import Study, run_study
    from ...simulate import WORLDS
    from ..refit import cluster_faults

    if not all(count.isdecimal() for count in _listed(tests)):
        raise InputError(f'--tests: "{tests}" is not a list of whole numbers, such as 0,1,3,5.')
    names = list(WORLDS) if worlds == "all" else _listed(worlds)
    study = Study(
        names, range(seed, seed + businesses), [int(count) for count in _listed(tests)], _listed(models)
    )
    if project:
        study = on_own_spend(study, project)
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=err) as progress:
        bar = progress.add_task("Fitting", total=None)

        def show(done: int, total: int) -> None:
            progress.update(bar, completed=done, total=total)

        if on_cluster():
            from mmm_assets.deploy.remote import study_on_cluster

            with cluster_faults():
                study_on_cluster(study, project, out, show)
        results = run_study(study, out, show)
    channels = channel_table(results)
    grades = grade(channels)
    shown = grades.drop(columns=["businesses", "log_error_se", "regret_se"]).round(2)
    print_table(shown.rename(columns=lambda name: name.replace("_", " ")), f"{businesses} businesses a world")
    if project:
        print_table(
            by_channel(channels), "Mean absolute log error of the calibrated model, by number of tests"
        )
    publish_study(study, channels, grades, out)
    err.print(f"The tables, the plot and the MLflow runs are in {out}")


def _listed(text: str) -> list[str]:
    return list(dict.fromkeys(part.strip() for part in text.split(",")))
