"""A read-only session with a database, whose SQLAlchemy URL is in an environment variable."""

import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Lock, Timer
from typing import Any, Self

import sqlalchemy as sa
from sqlparse import lexer, tokens

from ..config.secrets import HIDDEN, Address, redact
from ..deadline import within
from ..errors import InputError

CONNECT_SECONDS = 15
BATCH_CELLS = 500_000

type Batch = Sequence[Sequence[Any]]

_SILENT_SECONDS = 3
_DRIVERS = {
    "postgresql": "psycopg2-binary",
    "snowflake": "snowflake-sqlalchemy",
    "bigquery": "sqlalchemy-bigquery",
}


class Database:
    """Everything is read in one transaction, which is rolled back, and within `seconds` in all.

    `name` is what messages call the source. A relative path to an SQLite file starts at `folder`.
    """

    def __init__(self, variable: str, name: str, folder: Path, seconds: float) -> None:
        self.name, self._variable, self._folder, self._seconds = name, variable, folder, seconds
        self._deadline = time.monotonic() + seconds
        self._connection: sa.Connection | None = None
        self._busy = Lock()
        self._url = _url(variable)
        self.kind = self._url.get_backend_name()
        waiting = f"{name}: waiting for the database, for up to {seconds:g} seconds."
        self._notice = Timer(_SILENT_SECONDS, logging.getLogger(__name__).warning, [waiting])

    def __enter__(self) -> Self:
        engine, seconds = self._engine(), min(CONNECT_SECONDS, self._seconds)
        advice = "Check that it runs and can be reached, and the address and login in the variable."
        self._notice.start()
        try:
            self._call(
                lambda: self._connect(engine),
                time.monotonic() + seconds,
                failed=lambda cause: (
                    f"{self._variable}: the connection to the database failed ({cause}). {advice}"
                ),
                late=f"{self._variable}: the database did not answer within {seconds:g} seconds. {advice}",
            )
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._notice.cancel()
        # A call that was given up on still has the connection, which is closed when that call ends.
        with suppress(Exception):
            within(1, self._close)

    def select(self, statement: str) -> tuple[list[str], Iterator[Batch]]:
        """Return the names of the statement's columns, and its rows in batches that are fetched on demand."""
        # Without parameters, no driver takes a % or a : for a placeholder.
        options = {"stream_results": True, "no_parameters": True}
        result = self._read(lambda: self._open.exec_driver_sql(statement, execution_options=options))
        names = list(self._read(result.keys))
        size = max(BATCH_CELLS // max(len(names), 1), 1)
        return names, iter(lambda: self._read(lambda: result.fetchmany(size)), [])

    def quoted(self, name: str) -> str:
        """Return the name of a table or a column as this database's SQL writes it."""
        dialect = self._open.dialect
        quoted = dialect.identifier_preparer.quote(name)
        return quoted.replace("%%", "%") if dialect.paramstyle in ("format", "pyformat") else quoted

    @property
    def _open(self) -> sa.Connection:
        assert self._connection is not None
        return self._connection

    def _engine(self) -> sa.Engine:
        options: dict[str, Any] = {}
        if self.kind == "sqlite":
            options["creator"] = self._open_sqlite
        elif self.kind == "postgresql" and self._url.get_driver_name().startswith("psycopg"):
            options["connect_args"] = {"connect_timeout": CONNECT_SECONDS + 1}
        try:
            return sa.create_engine(self._url, poolclass=sa.NullPool, **options)
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            package = _DRIVERS.get(self.kind, "its SQLAlchemy dialect and driver")
            problem = f"the driver for {self._url.drivername} is missing ({error}). Install {package}."
        except Exception as error:
            problem = f"the driver refuses the URL ({self._cause(error)}). Correct the variable."
        raise InputError(f"{self._variable}: {problem}")

    def _open_sqlite(self) -> sqlite3.Connection:
        path = (self._folder / (self._url.database or "").removeprefix("file:")).resolve()
        if not path.is_file():
            raise FileNotFoundError("there is no such file; a relative path starts at the folder of mmm.yaml")
        connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, check_same_thread=False)
        connection.set_progress_handler(lambda: time.monotonic() > self._deadline, 100_000)
        connection.execute("BEGIN")
        return connection

    def _connect(self, engine: sa.Engine) -> None:
        self._connection = connection = engine.connect()
        if self.kind == "postgresql":
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            # The server then stops a statement that nobody waits for any more.
            connection.exec_driver_sql(f"SET LOCAL statement_timeout = {int(1000 * self._seconds) + 1}")
            connection.exec_driver_sql("SET LOCAL cursor_tuple_fraction = 1")  # Every row will be fetched.

    def _close(self) -> None:
        with self._busy:
            if self._connection is not None:
                self._connection.close()

    def _read[Result](self, work: Callable[[], Result]) -> Result:
        return self._call(
            work,
            self._deadline,
            failed=lambda cause: (
                f"{self.name}: the database could not read it ({cause}). Check the table or query in mmm.yaml, "
                "and that the login may read it."
            ),
            late=f"{self.name}: the database did not finish within {self._seconds:g} seconds. Make the query "
            "faster, or raise timeout_seconds on the source.",
        )

    def _call[Result](
        self, work: Callable[[], Result], deadline: float, failed: Callable[[str], str], late: str
    ) -> Result:
        """Call the driver on a thread of its own, since no driver's time limits cover every kind of wait."""

        def alone() -> Result:
            with self._busy:
                return work()

        problem = late
        try:
            if (seconds := deadline - time.monotonic()) > 0:
                return within(seconds, alone)
        except Exception as error:  # Each driver has errors of its own.
            problem = late if time.monotonic() >= deadline else failed(self._cause(error))
        # Raised out here, it is not chained to the driver's error, which may quote the URL.
        raise InputError(problem)

    def _cause(self, error: Exception) -> str:
        text = str(getattr(error, "orig", None) or error).replace(os.environ[self._variable].strip(), HIDDEN)
        # PostgreSQL adds the statement with a mark under the fault, which one line cannot show.
        lines = [
            line for line in redact(text).splitlines() if not line.startswith("LINE ") and line.strip("^ ")
        ]
        return " ".join(" ".join(dict.fromkeys(lines)).split())[:400].rstrip(".")


def _url(variable: str) -> sa.URL:
    if not (typed := os.environ.get(variable, "").strip()):
        raise InputError(
            f"mmm.yaml: the environment variable {variable}, which url_env names, is not set. Set it to the "
            "database's URL wherever mmm runs."
        )
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(Address.parse(typed).with_login)
        if url.drivername in (
            "postgres",
            "postgresql",
        ):  # SQLAlchemy's default driver depends on its version.
            return url.set(drivername="postgresql+psycopg" if find_spec("psycopg") else "postgresql+psycopg2")
        return url
    raise InputError(
        f"{variable} does not hold a database's URL. Write it as postgresql://USER:PASSWORD@HOST/NAME."
    )


def single_select(query: str, name: str) -> str:
    """Return the query without a closing semicolon. Anything but one SELECT is refused."""
    parts = list(lexer.tokenize(query))
    code = [text for kind, text in parts if kind not in tokens.Comment and text.strip()]
    first = next((text.upper() for text in code if text != "("), "")
    if first not in ("SELECT", "WITH") or ";" in code[:-1]:
        raise InputError(f"{name}: query must be one SELECT statement.")
    return "".join(text for _, text in parts if text != ";")
