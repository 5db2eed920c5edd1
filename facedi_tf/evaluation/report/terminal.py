"""A report's main figures as lines of text."""

from collections.abc import Iterator

from facedi_tf.evaluation.report.content import MOST_METHODS_IN_PAIRS, Json
from facedi_tf.evaluation.report.tables import Figure, Table, counts_of, tables_of

_MOST_FAILURES = 5
# Of each group of headings, the last that a table has is shown.
_SHOWN = ("Rank-1", "Accuracy", "EER", "TAR at", "FNIR at")


def as_lines(report: Json) -> list[str]:
    data, tables = report["data"], dict(tables_of(report))
    lines = [f"{data['source']}, protocol {data['protocol']}: {counts_of(data)}"]
    few = len(report["results"]) <= MOST_METHODS_IN_PAIRS
    corners = {"results": "% (95% interval)", "folds": "% (deviation over folds)"}
    for name, corner in (corners | {"differences": "Points (* is significant)"} if few else corners).items():
        lines += _aligned(tables[name], corner) if name in tables else []
    if (rates := report["run"].get("at_the_bundles_threshold")) and "enrolled_probes_named_rightly" in rates:
        strangers = f", and names {rates['strangers_named']:.1%} of strangers'" if "strangers_named" in rates else ""
        lines.append(
            f"A gallery names {rates['enrolled_probes_named_rightly']:.1%} of its people's probes rightly{strangers}."
        )
    if failed := list(report["failed_scans"].values()):
        lines.append(f"{len(failed)} scans failed; those that are probes count as misses:")
        lines += [f"  {cause}" for cause in failed[:_MOST_FAILURES]]
        lines += ["  (the report lists the rest)"] if len(failed) > _MOST_FAILURES else []
    if data["synthetic"]:
        lines.append("The data is synthetic: these figures say nothing about real faces.")
    return lines + report["notes"]


def _aligned(table: Table, corner: str) -> Iterator[str]:
    def cell(figure: Figure) -> str:
        return f"{figure.text:>5} ({figure.range}){'*' if figure.significant else ''}" if figure.text else "    -"

    def line(label: str, cells: list[str]) -> str:
        return f"{label:{width}}  {' '.join(f'{cells[column]:23}' for column in columns)}".rstrip()

    places = {
        start: place
        for start in _SHOWN
        for place, heading in enumerate(table.headings)
        if f"{heading} ".startswith(f"{start} ")
    }
    columns, width = list(places.values()), max(len(corner), *(len(row.label) for row in table.rows))
    yield line(corner, table.headings)
    for heading, rows in table.groups:
        yield from [f"{heading}:"] if heading else []
        yield from (line(row.label, list(map(cell, row.cells))) for row in rows)
