"""The report's tables, and their forms as CSV and LaTeX."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from facedi_tf.files import replacing

Json = dict[str, Any]
_FIGURES = {
    "rank_1": "Rank-1",
    "rank_2": "Rank-2",
    "rank_5": "Rank-5",
    "rank_10": "Rank-10",
    "eer": "EER",
    "tar_at_far_0.1": "TAR at 10%",
    "tar_at_far_0.01": "TAR at 1%",
    "tar_at_far_0.001": "TAR at 0.1%",
    "open_set_rate_at_0.1": "Named at 10%",
    "open_set_rate_at_0.01": "Named at 1%",
}
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's end, LaTeX would read either of these as part of it
    "*": "{*}",
}


class Figure(NamedTuple):
    """A share from 0 to 1, shown in percent."""

    value: float | None
    interval: list[float] | None = None
    signed: bool = False

    @property
    def text(self) -> str:
        return "" if self.value is None else self._percent(self.value, 1)

    @property
    def range(self) -> str:
        """In whole points unless the interval is narrow."""
        if self.interval is None:
            return ""
        digits = int(self.interval[1] - self.interval[0] < 0.05)
        return " to ".join(self._percent(end, digits) for end in self.interval)

    def _percent(self, share: float, digits: int) -> str:
        return f"{round(100 * share, digits) + 0:{'+' * self.signed}.{digits}f}"


class Table(NamedTuple):
    title: str
    corner: str  # the heading of the rows' labels
    headings: list[str]
    rows: list[tuple[str, list[Figure]]]


def tables_of(report: Json) -> Iterator[tuple[str, Table]]:
    """With their files' names."""
    people = report["data"]["people"]
    trivial = {f"rank_{rank}" for rank in (2, 5, 10) if rank >= people}
    yield "results", _of_figures("Results", "Method", list(report["results"].items()), trivial)
    if report["differences"]:
        pairs = [(f"{each['method']} minus {each['minus']}", each) for each in report["differences"]]
        yield "differences", _of_figures("Paired differences", "Methods", pairs, set(), signed=True)
    for kind, groups in report["conditions"].items():
        headings = [f"{name} ({group['probes']})" for name, group in groups.items()]
        rows = [
            (method, [Figure(group["right"][method] / group["probes"]) for group in groups.values()])
            for method in report["results"]
        ]
        yield f"by_{kind}", Table(f"Rank-1 by {kind}", "Method", headings, rows)


def _of_figures(title: str, corner: str, rows: list[tuple[str, Json]], omit: set[str], signed: bool = False) -> Table:
    keys = [key for key in _FIGURES if key not in omit and any(row.get(key) is not None for _, row in rows)]
    cells = [(name, [Figure(row.get(key), row["intervals"].get(key), signed) for key in keys]) for name, row in rows]
    return Table(title, corner, [_FIGURES[key] for key in keys], cells)


def write_table(stem: Path, table: Table) -> None:
    write_csv(stem.with_name(f"{stem.name}.csv"), _spreadsheet(table))
    with replacing(stem.with_name(f"{stem.name}.tex")) as partial:
        partial.write_text(_latex(table), "utf-8", "replace")


def write_csv(path: Path, rows: list[list[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe. The byte-order mark is for Excel."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        csv.writer(file).writerows(
            [f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[-=+@]|[\t\r]", cell) else cell for cell in row]
            for row in rows
        )


def _spreadsheet(table: Table) -> list[list[Any]]:
    """Each end of an interval has a column."""
    widths = [3 if any(cells[i].interval for _, cells in table.rows) else 1 for i in range(len(table.headings))]
    ends = ("", " low", " high")
    lines: list[list[Any]] = [
        [
            table.corner,
            *(name + end for name, width in zip(table.headings, widths, strict=True) for end in ends[:width]),
        ]
    ]
    for label, cells in table.rows:
        parts = ([c.value, *(c.interval or (None, None))][:width] for c, width in zip(cells, widths, strict=True))
        lines.append([label, *(share and round(100 * share, 3) for part in parts for share in part)])
    return lines


def _latex(table: Table) -> str:
    """A bare `tabular` that needs no package."""

    def numbers(text: str) -> str:
        return text.replace("-", "$-$")

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    def cell(figure: Figure) -> str:
        return numbers(figure.text or "") + (rf" {{\scriptsize ({numbers(figure.range)})}}" if figure.range else "")

    head = line([_escaped(heading) for heading in (table.corner, *table.headings)])
    body = [line([_escaped(label), *map(cell, cells)]) for label, cells in table.rows]
    begin = rf"\begin{{tabular}}{{l{'r' * len(table.headings)}}}"
    return "\n".join([begin, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def _escaped(text: str) -> str:
    return "".join(_LATEX.get(character, character if character.isprintable() else " ") for character in text)
