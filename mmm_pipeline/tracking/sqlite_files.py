"""Telling a damaged SQLite file from one that is only busy or read-only."""

import sqlite3
from contextlib import closing
from pathlib import Path


def is_damaged(database: Path, *, thorough: bool = False) -> bool:
    """Reading the schema finds a file that was cut short or overwritten. `thorough` reads every page."""
    if not database.exists():
        return False
    try:
        with closing(sqlite3.connect(database, timeout=30)) as connection:
            if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                return True
            return thorough and connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",)
    except sqlite3.OperationalError:
        return False
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return True
