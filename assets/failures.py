"""How a step fails: in plain words where the cause is the input or the gate, and on the session's record."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from mmm_pipeline.errors import InputError
from mmm_pipeline.refit import Session
from mmm_pipeline.refit.basis import MixedInputs
from mmm_pipeline.runs import StoredRun


class Held(dg.Failure):
    """The gate's verdict. It is no fault of the program, so Dagster is kept from showing a stack trace."""

    def __init__(self, run: StoredRun) -> None:
        lines = [
            "This run was held, and out/latest/ is unchanged.",
            *run.reasons_to_hold(),
            f"If the inputs are right: {run.release_command}",
        ]
        super().__init__("\n".join(lines), allow_retries=False)
        self.run = run
        # Dagster has no switch for this, but it formats errors with the standard library, which has.
        sys.tracebacklimit = 0


def show_stack_traces() -> None:
    """Call once Dagster has recorded a `Held`."""
    vars(sys).pop("tracebacklimit", None)


@dg.failure_hook
def after_a_hold(_context: dg.HookContext) -> None:
    show_stack_traces()


@contextmanager
def reported(session: Session) -> Iterator[None]:
    try:
        yield
    except MixedInputs as error:  # The project is as sound as it was, so `mmm status` need not know.
        raise dg.Failure(str(error), allow_retries=False) from None
    except Exception as error:
        session.error = session.error or error
        if isinstance(error, InputError):
            raise dg.Failure(str(error), allow_retries=False) from None
        raise
