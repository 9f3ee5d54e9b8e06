"""One tick of a sensor or a schedule.

A context that is left open closes its instance when it is collected, and so
resets Dagster's global state under a later test.
"""

import dagster as dg


def sensor_tick(repository, instance, cursor=None, name="anchor_changes"):
    with dg.build_sensor_context(instance, cursor, repository_def=repository) as context:
        return repository.get_sensor_def(name).evaluate_tick(context)


def schedule_tick(repository, instance):
    with dg.build_schedule_context(instance, repository_def=repository) as context:
        return repository.get_schedule_def("weekly_refit").evaluate_tick(context)
