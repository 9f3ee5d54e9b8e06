"""How large a file may be."""

from ..errors import InputError

MAX_BYTES = 8 * 2**30
MAX_WORKBOOK_BYTES = 100 * 2**20
MAX_WORKBOOK_CELLS = 20_000_000
MAX_UNPACKED_BYTES = 2**30
MAX_WORKBOOK_CHARACTERS = 300_000_000
MAX_ROWS = 50_000_000


def check_limit(name: str, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(
            f"{name}: {count:,} {unit} are past the limit of {limit:,}. "
            "Sum the data by day and channel first, for example with a DuckDB query."
        )
