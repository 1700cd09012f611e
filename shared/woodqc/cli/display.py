"""Results and tables, for people."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from rich import box
from rich.table import Table
from rich.text import Text

from woodqc.inspection.result import Result
from woodqc.inspection.verdict import percent
from woodqc.terminal import output, printable

_STYLES = {"accept": "bold blue", "review": "bold yellow", "reject": "bold red", "failed": "bold magenta"}


def show_result(result: Result) -> None:
    findings = []
    if grade := result.grade:
        low, high = grade.range or (grade.label, grade.label)
        findings.append(f"grade {grade.label}" + (f" ({low} to {high})" if low != high else ""))
    if defects := result.defects:
        shares = sorted(defects.shares.items(), key=lambda item: -item[1])
        findings += [f"{label} {percent(share)}" for label, share in shares if share] or ["no defects"]
    outcome = result.verdict or "failed"
    heading = printable(f"  {result.line}/{result.photo.name}  {', '.join(findings)}".rstrip())
    output.print(Text.assemble((outcome, _STYLES[outcome]), heading))
    for reason in [result.error.message] if result.error else result.reasons:
        output.print(f"        {printable(reason)}", style="dim")


def show_fates(fates: Mapping[str, int]) -> None:
    for fate, count in fates.items():
        output.print(f"{count} photos {fate}.")


def show_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*map(printable, columns), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    # Never shortened to fit: people copy versions from these tables.
    table.width = output.measure(table, options=output.options.update_width(1000)).maximum
    output.print(table, crop=False)


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    return f"{value:.4f}" if isinstance(value, float) else printable(str(value or "-"))
