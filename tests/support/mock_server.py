"""An HTTP server on loopback that misbehaves on request."""

import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        behaviour = server.by_path.get(self.path, server.behaviour)
        seen = {"method": self.command, "path": self.path, "headers": self.headers, "body": body}
        server.requests.append(SimpleNamespace(**seen, taken=behaviour == 200))
        if behaviour == "hang":
            server.closing.wait()
        elif behaviour == "trickle":
            with suppress(OSError):
                self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
                while not server.closing.wait(0.02):
                    self.wfile.write(b"a")
        elif behaviour != "hang up":
            status, location = behaviour if isinstance(behaviour, tuple) else (behaviour, "")
            # As a careless error page does, it repeats all that it was sent.
            page = f"<html>{self.path} {self.headers['Authorization']} {self.headers}</html>".encode()
            self.send_response(status)
            self.send_header("Location", location)
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            self.wfile.write(page)

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


@contextmanager
def mock_server():
    """`behaviour` is a status, a status with a place to go, "hang", "trickle" or "hang up". `by_path` overrides it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.behaviour, server.by_path, server.requests, server.closing = 200, {}, [], threading.Event()
        server.place = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@contextmanager
def refusing_place():
    """A port that is ours, and refuses every connection."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


def files_with(folder, *secrets):
    """The files that hold one of the secrets, or are named after one."""
    return [
        path
        for path in folder.rglob("*")
        for secret in secrets
        if secret in path.name or (path.is_file() and secret.encode() in path.read_bytes())
    ]
