"""The report's tables, and their forms as CSV and LaTeX."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.report.content import SAW, Json
from facedi_tf.files import replacing

_HEADINGS = {
    **{f"rank_{rank}": f"Rank-{rank}" for rank in (1, 2, 5, 10)},
    **{f"fnir_at_fpir_{rate}": f"FNIR at {100 * rate:g}%" for rate in metrics.OPEN_SET_RATES},
    "accuracy": "Accuracy",
    "eer": "EER",
    **{
        f"{figure}_at_far_{rate}": f"{heading} {100 * rate:g}%"
        for rate in metrics.FALSE_ACCEPT_RATES
        for figure, heading in (("tar", "TAR at"), ("far", "FAR for"))
    },
}
_HELD_OUT = "Each fold's thresholds were chosen on the other folds; FAR is the false-accept rate that they then gave."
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


def _digits(share: float) -> int:
    """So that a false-accept rate of 0.04% is not shown as none."""
    return 2 if 0 < abs(share) < 0.005 else 1


class Figure(NamedTuple):
    """A share from 0 to 1, shown in percent."""

    value: float | None
    interval: list[float] | None = None
    deviation: float | None = None
    significant: bool | None = None  # None unless it is a difference

    @property
    def text(self) -> str:
        return "" if self.value is None else self._percent(self.value, _digits(self.value))

    @property
    def range(self) -> str:
        """In whole points unless the interval is narrow."""
        if self.interval is None:
            return "" if self.deviation is None else f"±{self._percent(self.deviation, _digits(self.deviation))}"
        low, high = self.interval
        digits = _digits(max(-low, high)) if high - low < 0.05 else 0
        while self.significant and round(100 * min(abs(low), abs(high)), digits) == 0:  # or it would seem to hold zero
            digits += 1
        return " to ".join(self._percent(end, digits) for end in self.interval)

    def _percent(self, share: float, digits: int) -> str:
        return f"{round(100 * share, digits) + 0:{'' if self.significant is None else '+'}.{digits}f}"


class Row(NamedTuple):
    label: str
    cells: list[Figure]
    saw: str = ""


class Table(NamedTuple):
    title: str
    corner: str  # the heading of the rows' labels
    headings: list[str]
    rows: list[Row]
    note: str = ""

    @property
    def groups(self) -> list[tuple[str, list[Row]]]:
        """The rows that may be compared with each other, under a heading that says why."""
        kinds = dict.fromkeys(row.saw for row in self.rows)
        return [(SAW.get(kind, ""), [row for row in self.rows if row.saw == kind]) for kind in kinds]


def counts_of(data: Json) -> str:
    names = ("people", "gallery_scans", "probes", "scans", "pairs", "folds")
    return ", ".join(f"{data[name]:,} {name.replace('_', ' ')}" for name in names if name in data)


def tables_of(report: Json) -> Iterator[tuple[str, Table]]:
    """With their files' names."""
    data, results = report["data"], report["results"]
    trivial = {f"rank_{rank}" for rank in (2, 5, 10) if rank >= data["people"] // data.get("folds", 1)}
    if results:
        note = f"Percentages, with a 95% interval over people for each. {_meanings(results)}"
        yield "results", _of_figures("Results", "Method", list(results.items()), trivial, note)
    if folds := report["folds"]:
        note = f"Percentages: the mean and standard deviation of {len(next(iter(folds.values()))['folds'])} folds. "
        note += _HELD_OUT if "pairs" in data else _meanings(folds)
        yield "folds", _of_figures("Over folds", "Method", list(folds.items()), trivial, note)
    if differences := report["differences"]:
        pairs = [(f"{each['method']} minus {each['minus']}", each) for each in differences]
        note = (
            "In points, on the same scans, between methods that saw the same. The intervals hold together with 95% "
            f"confidence, allowing for {sum(len(each['intervals']) for each in differences)} comparisons. "
            "Bold ones leave out zero."
        )
        yield "differences", _of_figures("Paired differences", "Methods", pairs, set(), note)
    for kind, groups in report["conditions"].items():
        headings = [f"{name} ({group['probes']})" for name, group in groups.items()]
        rows = [
            Row(name, [Figure(group["right"][name] / group["probes"]) for group in groups.values()], row["saw"])
            for name, row in results.items()
        ]
        yield f"by_{kind}", Table(f"Rank-1 by {kind}", "Method", headings, rows)


def _meanings(rows: dict[str, Json]) -> str:
    def has(key: str) -> bool:
        return any(row.get(key) is not None for row in rows.values())

    sentences = {
        "A scan that failed counts as a miss.": True,
        "TAR is the true-accept rate at a false-accept rate, read from this data's own scores.": has("tar_at_far_0.1"),
        "FNIR is the share of enrolled people's probes that are not first and above the threshold at which that share "
        "of strangers (FPIR) gets a name.": has("fnir_at_fpir_0.1"),
        "Rates that need more impostors than these are left out.": True,
        "A classifier's EER and TAR are of its embedding, and are left out if it has none.": any(
            row["classifier"] for row in rows.values()
        ),
        "Compare rows only under one heading.": len({row["saw"] for row in rows.values()}) > 1,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _of_figures(title: str, corner: str, rows: list[tuple[str, Json]], omit: set[str], note: str) -> Table:
    def figure(row: Json, key: str) -> Figure:
        significant = key in row["significant"] if key in row and "significant" in row else None
        return Figure(row.get(key), row.get("intervals", {}).get(key), row.get("deviations", {}).get(key), significant)

    keys = [key for key in _HEADINGS if key not in omit and any(row.get(key) is not None for _, row in rows)]
    cells = [Row(name, [figure(row, key) for key in keys], row["saw"]) for name, row in rows]
    return Table(title, corner, [_HEADINGS[key] for key in keys], cells, note)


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
    """Each part of a figure has a column, if any row has that part."""

    def parts(heading: str, figure: Figure) -> dict[str, Any]:
        low, high = figure.interval or (None, None)
        shares = {"": figure.value, " low": low, " high": high, " deviation": figure.deviation}
        percentages = {heading + part: share and round(100 * share, 3) for part, share in shares.items()}
        return percentages | {f"{heading} significant": figure.significant}

    rows = [row for _, group in table.groups for row in group]
    columns: list[tuple[str, list[Any]]] = [(table.corner, [row.label for row in rows])]
    columns.append(("Saw", [row.saw or None for row in rows]))
    for place, heading in enumerate(table.headings):
        cells = [parts(heading, row.cells[place]) for row in rows]
        columns += [(name, [cell[name] for cell in cells]) for name in cells[0]]
    kept = [(name, *cells) for name, cells in columns if name in table.headings or set(cells) != {None}]
    return list(map(list, zip(*kept, strict=True)))


def _latex(table: Table) -> str:
    """A bare `tabular` that needs no package."""

    def numbers(text: str) -> str:
        return text.replace("-", "$-$").replace("±", r"$\pm$")

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    def cell(figure: Figure) -> str:
        value = rf"{{\bfseries\boldmath {numbers(figure.text)}}}" if figure.significant else numbers(figure.text)
        return value + (rf" {{\scriptsize ({numbers(figure.range)})}}" if figure.range else "")

    lines = [f"% {table.note}"] if table.note else []
    lines += [rf"\begin{{tabular}}{{l{'r' * len(table.headings)}}}", r"\hline"]
    lines += [line([_escaped(heading) for heading in (table.corner, *table.headings)]), r"\hline"]
    for heading, rows in table.groups:
        lines += [line([rf"\multicolumn{{{1 + len(table.headings)}}}{{l}}{{\emph{{{heading}}}}}"])] if heading else []
        lines += [*(line([_escaped(row.label), *map(cell, row.cells)]) for row in rows), r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _escaped(text: str) -> str:
    return "".join(_LATEX.get(character, character if character.isprintable() else " ") for character in text)
