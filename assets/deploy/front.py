"""Caddy, as the login in front of servers that have none and so listen on loopback."""

import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from mmm_pipeline.config.listening import LOOPBACK, PASSWORD, USER, url_of
from mmm_pipeline.errors import InputError

from .servers import Server

# A browser sends a saved login along with other sites' requests too, so those are refused. Dagster would also
# run a query that is written into a link. What passes reaches the server as a request from its own machine.
_RULES = """\
(login) {
	@foreign expression `{header.Origin} != "" && !{header.Origin}.endsWith("://" + {hostport})`
	@linked {
		path /graphql*
		query query=*
	}
	respond @foreign 403
	respond @linked 403
	basicauth {
		%s %s
	}
}
(local) {
	header_up Host {upstream_hostport}
	header_up -Origin
	header_up -Authorization
}
"""
_OPTIONS = "{\n\tadmin off\n\tauto_https off\n}\n"
_SITE = "http://:%d {\n\tbind %s\n\timport login\n\treverse_proxy %s:%d {\n\t\timport local\n\t}\n}\n"
_LONGEST_PASSWORD_BYTES = 72  # bcrypt reads no more.


@contextmanager
def front(home: Path, host: str, password: str, routes: Mapping[int, int]) -> Iterator[Server]:
    """A Caddy that is ready to start. `routes` maps each port on `host` to a server's port on loopback."""
    if (caddy := shutil.which("caddy")) is None:
        raise InputError(
            f"{PASSWORD} is set, and the login needs Caddy. Install it, as with `apt-get install caddy` or "
            "`brew install caddy`."
        )
    if len(password.encode()) > _LONGEST_PASSWORD_BYTES or not password.isprintable():
        raise InputError(f"{PASSWORD} must be one line of at most {_LONGEST_PASSWORD_BYTES} bytes.")
    bind = f"[{host}]" if ":" in host else host or "0.0.0.0"
    sites = "".join(_SITE % (port, bind, LOOPBACK, inner) for port, inner in routes.items())
    # Only this user can open the folder, and the password's hash is gone with it.
    with TemporaryDirectory() as private:
        hashed = subprocess.run(
            [caddy, "hash-password"], input=f"{password}\n".encode(), capture_output=True, check=True
        ).stdout
        settings = Path(private, "Caddyfile")
        settings.write_text(_OPTIONS + _RULES % (USER, hashed.decode().strip()) + sites, encoding="utf-8")
        command = [caddy, "run", "--config", str(settings), "--adapter", "caddyfile"]
        environment = {"XDG_CONFIG_HOME": private, "XDG_DATA_HOME": private}
        yield Server("Caddy", command, home, url_of(host, next(iter(routes))), environment, up_status=401)
