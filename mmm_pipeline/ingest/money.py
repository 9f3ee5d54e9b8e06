"""Sales and spend must be in one currency and at one scale, unless a source's `scale` converts them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from ..config.sources import SalesSource, SpendSource
from ..errors import InputError
from ..tables.numbers import currency_in
from ..tables.units import same_currency, unit_of
from .columns import amount_columns
from .label_columns import is_currency
from .repeats import currencies_in
from .rows import SourceRows

_SIZES = (1e-6, 0.01, 1_000, 1_000_000)


@dataclass(frozen=True, eq=False)
class _Money:
    """A column of money and what its file says of its unit. `scale` is None unless the source states one."""

    rows: SourceRows
    column: str
    currency: str
    size: float
    scale: float | None

    def __str__(self) -> str:
        return f'{self.rows.name}, column "{self.column}"'

    @property
    def is_converted(self) -> bool:
        """A scale that only turns thousands or micros into whole units is no exchange rate."""
        return self.scale is not None and self.scale not in _SIZES


def money_columns(rows: SourceRows, is_revenue: bool) -> list[str]:
    """Return the source's columns that hold money. `is_revenue` is false for an outcome that is a count."""
    source = rows.source
    if isinstance(source, SalesSource) and is_revenue:
        return [rows.table.find(source.outcome_times or source.outcome) or ""]
    return amount_columns(rows.table, source) if isinstance(source, SpendSource) else []


def check_money(sources: Sequence[tuple[SourceRows, list[str]]]) -> None:
    """Refuses columns of money that their files show to be in different units."""
    columns = [money for rows, names in sources for money in _with_units(rows, names)]
    if problems := [*_size_problems(columns), *list(_currency_problems(columns))[:3]]:
        raise InputError(*problems)


def _with_units(rows: SourceRows, names: list[str]) -> Iterator[_Money]:
    table, scale = rows.table, rows.source.model_dump(include={"scale"}, exclude_unset=True).get("scale")
    listed = [code for name in table.cells if is_currency(name) for code in currencies_in(rows, name)]
    for name in names:
        header, below = unit_of(name), unit_of(rows.units.get(name, ""))
        signs = [currency_in(table.cells[name]), header.currency, below.currency, *listed]
        size = header.size if header.size != 1 else below.size
        yield _Money(rows, name, next(filter(None, signs), ""), size, scale)


def _size_problems(columns: list[_Money]) -> Iterator[str]:
    """Yield a message for money in cents or micros, or in thousands where other money is not."""
    sizes = {money.size if money.scale is None else 1 for money in columns}
    for money in columns:
        if money.scale is None and (money.size < 1 or (money.size > 1 and len(sizes) > 1)):
            yield (
                f"{money}: by its heading, a figure of 1 stands for {_written(money.size)}. Set scale: "
                f"{_written(money.size)} on its source, or scale: 1 if the figures are whole units."
            )
    for one, other in combinations([money for money in columns if money.scale not in (None, 1)], 2):
        if one.rows is other.rows and one.size != other.size and one.scale in (one.size, other.size):
            yield f'{one} and "{other.column}" are in different units. Give each its own source and scale.'
            return


def _written(size: float) -> str:
    return f"{size:f}".rstrip("0").rstrip(".")


def _currency_problems(columns: list[_Money]) -> Iterator[str]:
    for one, other in combinations([money for money in columns if money.currency], 2):
        if same_currency(one.currency, other.currency):
            continue
        clash = f"{one} is in {one.currency}, but {other} is in {other.currency}."
        if one.rows is other.rows:
            yield f"{clash} Give each currency a source of its own, with its exchange rate as scale."
        elif not (one.is_converted or other.is_converted):
            yield (
                f"{clash} Set the exchange rate as scale on one of the sources, or scale: 1 if its figures "
                "are already converted."
            )
