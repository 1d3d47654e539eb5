"""Tables and JSON on standard output."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from tonewatch.cli.terminal import printable


def show_json(value: Any) -> None:
    from tonewatch.tables.write import to_json

    sys.stdout.buffer.write(to_json(value) + b"\n")


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*header, box=None, pad_edge=False)
    for cells in rows:
        table.add_row(*(Text("" if cell is None else printable(str(cell)), overflow="fold") for cell in cells))
    Console(width=None if sys.stdout.isatty() else 400).print(table)
