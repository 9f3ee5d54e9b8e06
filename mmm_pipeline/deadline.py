"""A limit on the whole of a wait. A socket's timeout starts again with every byte that trickles in."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread


def within[Result](seconds: float, work: Callable[[], Result]) -> Result:
    """Return what `work` does, or raise TimeoutError. Work that is late is left to end alone."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    # An executor's threads would be waited for at exit.
    Thread(target=run, daemon=True).start()
    return future.result(seconds)
