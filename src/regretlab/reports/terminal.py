"""Tables and JSON on standard output. Names are printed literally, not as markup."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from regretlab.core.text import escape_unprintable


def format_cell(value: Any) -> str:
    """A number to four significant digits, a dash for a missing one, anything else as text.

    >>> [format_cell(v) for v in (0.123456, 12345.6, 1000000, float("nan"), "x")]
    ['0.1235', '12,346', '1,000,000', '-', 'x']
    """
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return "-"
    if isinstance(value, bool) or not isinstance(value, Real):
        return escape_unprintable(value)
    if isinstance(value, Integral) or 1e3 <= abs(float(value)) < 1e9:
        return f"{value:,.0f}"
    return f"{float(value) + 0.0:.4g}"


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a titled table. Cells wrap to fit a terminal, and are never truncated."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, column in enumerate(columns):
        is_numeric = all(row[index] is None or isinstance(row[index], Real) for row in rows)
        heading = Text("\n".join(map(escape_unprintable, column.split("\n"))))
        table.add_column(heading, justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(format_cell(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 1000)
    with console.capture() as captured:
        console.print(Text(escape_unprintable(title), style="bold"), table, "", sep="\n")
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_json(value: Any) -> None:
    """Print strict JSON: arrays become lists, and NaN or infinity becomes null."""
    print(json.dumps(_to_json_value(value), indent=2, allow_nan=False))


def _to_json_value(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {key: _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
