"""Target 4: how a run's time and memory grow with the job, and with the cores."""

import os
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from benchmarks.audit import many_tests
from benchmarks.ingest import in_fresh_process
from benchmarks.long_history import add_history
from mmm_pipeline.simulate import WORLDS, simulate
from tests.support.deployment import MMM, Company

from .measure import Cost, Verdict, command, print_table, watching

SEED, TESTS, STORED_RUNS = 2000, 5, 52
NATIONAL, GEO = WORLDS["real"], replace(WORLDS["geo"], geos=20)
AXES = {"weeks": NATIONAL, "channels": NATIONAL, "geos": GEO}
_NOTABLE_SECONDS = 0.3


def stage_costs(company):
    from mmm_assets.launch import execute

    from mmm_pipeline.refit import open_session

    costs = {}
    with open_session(company.project) as session, ExitStack() as watch:

        def start(step):
            watch.close()
            costs[step] = watch.enter_context(watching())

        session.on_step = start
        outcome = execute(session)
    assert outcome.action == "published", outcome.run.reasons_to_hold()
    return costs


def one_run(folder, world, tests=TESTS):
    """Each stage's cost with default settings. A small project runs first, so that no import is counted."""
    small = replace(world, weeks=60, channels=2, geos=min(world.geos, 2))
    for name, each, count in (("small", small, 2), ("timed", world, tests)):
        business = simulate(each, SEED)
        anchors = business.tests(count) if count <= each.channels else many_tests(business, count)
        assert len(anchors) == count
        company = Company(folder / name, business).export(each.weeks, anchors)
        costs = stage_costs(company.configure(tracking={"mlflow": False}))
    return costs


def gradient(world):
    from benchmarks.many_geos import gradient_seconds

    return gradient_seconds(simulate(world, SEED))


def whole(stages):
    return Cost(
        sum(each.seconds for each in stages.values()), max(each.gigabytes for each in stages.values())
    )


def steepest(usual, grown):
    ratios = {
        name: cost.seconds / usual[name].seconds
        for name, cost in grown.items()
        if cost.seconds > _NOTABLE_SECONDS
    }
    name = max(ratios, key=ratios.get)
    return f"`{name}`, {ratios[name]:.0f} times, to {grown[name].seconds:.1f} s"


def stored_runs_and_cores(folder):
    """`mmm run` beside a year of stored runs, on one core and on all, and then beside ten years of them."""
    business = simulate(NATIONAL, SEED)
    company = Company(folder, business).export(NATIONAL.weeks, business.tests(TESTS))
    command(MMM, "run", folder)
    longer = company.copy_to(folder.with_name("longer"))
    add_history(company, STORED_RUNS - 1)
    add_history(longer, 10 * STORED_RUNS - 1)
    one_core = partial(os.sched_setaffinity, 0, {min(os.sched_getaffinity(0))})
    usual, grown = (command(MMM, "run", each.folder)[0] for each in (company, longer))
    return command(MMM, "run", folder, preexec_fn=one_core)[0], usual, grown


def growth(folder):
    rows, verdicts, known = [], [], {}

    def compare(job, measured, usual, grown, note=""):
        ratios = [grown.seconds / usual.seconds] + (
            [grown.gigabytes / usual.gigabytes] if usual.gigabytes else []
        )
        shown = [f"{ratio:.1f}" for ratio in ratios]
        costs = (
            (usual, grown) if usual.gigabytes else (f"{1e3 * each.seconds:.3g} ms" for each in (usual, grown))
        )
        rows.append([job, measured, *costs, ", ".join(shown), note])
        found = " and ".join(
            f"{ratio} times the {what}" for ratio, what in zip(shown, ("time", "memory"), strict=False)
        )
        verdicts.append(Verdict(4, f"{job}: {measured.lower()}", found, max(ratios) <= 10))

    for axis, world in AXES.items():
        size = getattr(world, axis)
        job, pair = f"{size} to {10 * size:,} {axis}", (world, replace(world, **{axis: 10 * size}))
        for each in pair:
            if each not in known:
                known[each] = in_fresh_process(one_run, folder / str(len(known)), each)
        stages = [known[each] for each in pair]
        compare(job, "A run", *map(whole, stages), steepest(*stages))
        compare(job, "A gradient", *(Cost(gradient(each)) for each in pair))

    stages = [known[NATIONAL], in_fresh_process(one_run, folder / "tests", NATIONAL, 10 * TESTS)]
    compare(f"{TESTS} to {10 * TESTS} anchors", "A run", *map(whole, stages), steepest(*stages))
    one_core, usual, grown = stored_runs_and_cores(folder / "stored")
    compare(f"{STORED_RUNS} to {10 * STORED_RUNS} stored runs", "`mmm run`", usual, grown)
    print_table(
        "Ten times the job",
        ["Job", "Measured", "Usual", "Ten times", "Ratios", "The stage that grew most"],
        rows,
        f"The usual job is {NATIONAL.weeks} weeks × {NATIONAL.channels} channels, or with geos {GEO.weeks} × "
        f"{GEO.channels}, with {TESTS} anchors. Except for `mmm run`, a run's time leaves out imports, "
        "Dagster and MLflow.",
    )
    cores, gain = len(os.sched_getaffinity(0)), one_core.seconds / usual.seconds
    found = f"{one_core.seconds:.1f} s on 1 core, {usual.seconds:.1f} s on {cores}"
    return [
        *verdicts,
        Verdict(4, "More cores make `mmm run` faster, by a fifth at least", found, gain >= 1.2),
    ]


def huge(folder):
    stages = in_fresh_process(one_run, folder, replace(GEO, geos=50, channels=30, weeks=208))
    rows = [[f"`{name}`", cost] for name, cost in stages.items() if cost.seconds > _NOTABLE_SECONDS]
    title = "A run on 50 geos × 30 channels × 208 weeks"
    print_table(title, ["Stage", "Cost"], [*rows, ["All", whole(stages)]])
