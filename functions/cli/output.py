"""Results go to standard output, and everything else to standard error."""

import io
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import click
from rich.console import Console, ConsoleOptions, RenderableType
from rich.filesize import decimal
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)
from rich.text import Text

from functions.cli.failures import printable

_UNLIMITED = 1_000_000
_INDENT = 4
_WIDEST = 40  # a longer cell pushes along its own row, and no other
_COLOURS = {
    "green": ("COMPLETE", "RUNNING", "SPLIT", "JOINED", "HEALTHY"),
    "red": ("ERROR", "FAILED", "INVALID", "UNHEALTHY", "OPEN"),
    "yellow": ("PAUSED", "COLD_QUEUED", "PENDING_ANNOTATIONS", "RETRIED", "DEGRADED"),
    "cyan": ("IN_FLIGHT", "QUEUED", "JOINING"),
}


class Output:
    def __init__(self, as_json: bool) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a name's characters
            sys.stdout.reconfigure(errors="backslashreplace")
        self.as_json = as_json
        self._results = _console(stderr=False)
        self._remarks = _console(stderr=True)

    def json(self, value: Any) -> None:
        click.echo(json.dumps(value, indent=2))

    def result(self, value: Any, *shown: RenderableType) -> None:
        """`value` with --json, and otherwise what is `shown`."""
        if self.as_json:
            self.json(value)
        else:
            self.show(*shown)

    def listing(self, items: Sequence[Any], shown: RenderableType, if_none: str) -> None:
        self.result(items, *([shown] if items else []))
        if not items:
            self.remark(if_none)

    def show(self, *shown: RenderableType) -> None:
        _print(self._results, shown)

    def remark(self, *shown: RenderableType) -> None:
        _print(self._remarks, shown)

    def progress(self, count: ProgressColumn | None = None) -> Progress:
        """A bar that is drawn only on a terminal, and leaves nothing behind."""
        return Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            count or MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=self._remarks,
            transient=True,
            redirect_stdout=False,
            disable=not self._remarks.is_terminal,
        )


def _console(*, stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:  # a row stays one line, for grep
        console.width = _UNLIMITED
    return console


def _print(console: Console, shown: Iterable[RenderableType]) -> None:
    for each in shown:
        if isinstance(each, str | Text):  # left to the terminal to wrap, so that it can be copied
            console.print(text(each) if isinstance(each, str) else each, soft_wrap=True)
        else:
            console.print(each)


def text(value: object, style: str = "") -> Text:
    return Text("" if value is None else printable(value), style)


def state(name: str) -> Text:
    return text(name, next((colour for colour, names in _COLOURS.items() if name in names), "dim"))


@dataclass(frozen=True)
class _Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[Text]]
    header: bool

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        """Nothing is cut. What does not fit the terminal goes on under its row, indented."""
        titles = [text(heading.rstrip(">"), "bold") for heading in self.headings]
        rows = [titles, *self.rows] if self.header else self.rows
        columns = zip(*rows, strict=True)
        widths = [min(_WIDEST, max(cell.cell_len for cell in column)) for column in columns]
        for row in rows:
            line, used = Text(), 0
            for heading, width, cell in zip(self.headings, widths, row, strict=True):
                start = used + (width - cell.cell_len if heading.endswith(">") else 0)
                if cell and line and start + cell.cell_len > options.max_width:
                    yield line
                    line, start, used = Text(), _INDENT, _INDENT
                if cell:
                    line += Text(" " * (start - line.cell_len)) + cell
                used += max(width, cell.cell_len) + 2
            yield line


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], header: bool = True) -> _Table:
    """A heading that ends in `>` is of numbers."""
    return _Table(headings, [list(map(_cell, row)) for row in rows], header)


def fields(rows: Iterable[tuple[str, object]]) -> _Table:
    """Labels and their values. One with no value is left out."""
    kept = ((text(label, "dim"), value) for label, value in rows if value not in (None, ""))
    return table(["", ""], kept, header=False)


def _cell(value: object) -> Text:
    if isinstance(value, Text):
        return value
    return text(f"{value:,}" if isinstance(value, int) else value)


def size(count: int) -> str:
    return decimal(count)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(words: str, most: int = 160) -> str:
    return words if len(words) <= most else f"{words[:most]}..."


def duration(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f}{unit}"
    return f"{seconds:.0f}s"


def ago(time: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()
    return f"{duration(max(0, seconds))} ago"


def moment(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M:%S %Z} ({ago(time)})"
