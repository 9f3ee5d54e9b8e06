"""The planner in a thread of the test's own process."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from mmm_pipeline.planner.app import build_app


@contextmanager
def serving(served, **options):
    """Yield its address. Whatever `host` the application is told, the socket is on loopback."""
    server = uvicorn.Server(uvicorn.Config(build_app(served, **options), log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as door:
        thread = threading.Thread(target=server.run, args=([door],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{door.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
