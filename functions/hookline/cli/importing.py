"""`hookline integration import` and `export`. An import checks the whole file first, so a bad line changes nothing."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from hookline.cli import inputs
from hookline.cli.session import Session, plural
from hookline.cli.sheets import checking, reading
from hookline.client import ApiError
from hookline.client.exporting import SPELLED
from hookline.console.terminal import complain
from hookline.model import rawjson
from hookline.model.errors import Invalid

Lines = dict[int, dict[str, Any]]
Results = list[dict[str, Any]]

_IF_NOT_UTF8 = '; in a spreadsheet, which includes any .xlsx file, choose Save As and then "CSV UTF-8"'


def import_file(
    cli: Session,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A sheet saved as CSV, or JSON lines.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Name every fault and change, and make none.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Undo a URL or types that a partner has set.")] = False,
) -> None:
    """Create or update integrations from a file. If any line is bad, nothing changes."""
    text = inputs.all_lines(file, _IF_NOT_UTF8)  # A pipe can be read only once.
    if sheet := _as_sheet(file, text):
        lines, unit = sheet.lines, "row"
        results = _check_sheet(cli, sheet, force)
    else:
        (lines, unread), unit = _read_json(inputs.numbered(text)), "line"
        results = _check(cli, lines, list(lines.values()), force) + unread
    applied = not dry_run and not any(result["error"] for result in results)
    if applied:
        results = _numbered(lines, _apply(cli, lines, results, force))
    _report(cli, sorted(results, key=lambda result: result["line"]), file, unit, applied=applied)


def export(
    cli: Session, as_csv: Annotated[bool, typer.Option("--csv", help="Print a sheet, not JSON lines.")] = False
) -> None:
    """Print every integration as an import line, without secrets, keys or header values."""
    if as_csv and cli.out.as_json:
        raise Invalid("--csv contradicts --json")
    lines = list(cli.out.track(cli.admin.export_integrations(), "Exporting"))
    if as_csv:
        from hookline.cli.sheets import columns, writing

        # The sheet is written as bytes, so that neither the locale nor the platform's line ends change it.
        sys.stdout.buffer.write(writing.write(lines, columns.columns()))
        sys.stdout.buffer.flush()
    elif cli.out.as_json:
        cli.out.json(lines)
    else:
        for line in lines:
            cli.out.json(line, indent=None)


def _as_sheet(file: Path, text: Sequence[str]) -> reading.Sheet | None:
    """Returns the sheet, or None for JSON lines. The content decides, since a pipe has no name to go by."""
    filled = [line for _, line in inputs.numbered(text)]
    if not filled or re.match(r'\{\s*"', filled[0]):
        return None
    from hookline.cli.sheets.columns import columns  # Only a sheet waits for pydantic to load.

    sheet = reading.read(text, columns())
    if sheet or 2 * sum(line.startswith(("{", "[")) for line in filled) >= len(filled):
        return sheet
    raise Invalid(
        f"{file} is not JSON lines, and has no header: one of a sheet's first {reading.HEADER_WITHIN} rows "
        'must name the columns id and url, and it must be saved as "CSV UTF-8", with commas, semicolons or tabs'
    )


def _read_json(numbered: Iterable[tuple[int, str]]) -> tuple[Lines, Results]:
    lines: Lines = {}
    errors = []
    first_use: dict[tuple[str, str], int] = {}
    for number, text in numbered:
        try:
            line = rawjson.load(text, "the line")
            for field in reading.UNIQUE:
                value = line.get(field)
                if isinstance(value, str) and (first := first_use.setdefault((field, value), number)) != number:
                    raise Invalid(f"line {first} has the same {field}")
            spellings = rawjson.members(text, "the line")
            lines[number] = line | {field: spellings[field] for field in SPELLED if isinstance(line.get(field), dict)}
        except Invalid as error:
            errors.append(_refused(number, None, str(error)))
    return lines, errors


def _check(cli: Session, lines: Lines, sent: list[dict[str, Any]], force: bool) -> Results:
    plan = cli.admin.import_integrations(sent, dry_run=True, force=force)
    return _numbered(lines, list(cli.out.track(plan, "Checking", len(lines))))


def _check_sheet(cli: Session, sheet: reading.Sheet, force: bool) -> Results:
    checker = checking.Checker(cli.admin, sheet, force=force)
    results = {result["line"]: result for result in _check(cli, sheet.lines, checker.lines(), force)}
    with cli.out.working("Looking for more faults"):
        found = list(checker.faults({row: result["error"] for row, result in results.items() if result["error"]}))
    by_row = defaultdict(list)
    for fault in sorted(sheet.faults + found, key=lambda fault: fault.place or 0):
        by_row[fault.row].append(sheet.describe(fault))
    for row, faults in by_row.items():
        results[row] = _refused(row, sheet.lines.get(row, {}).get("id"), "; ".join(faults)) | {"faults": faults}
    return list(results.values())


def _apply(cli: Session, lines: Lines, plan: Results, force: bool) -> Results:
    importing = cli.admin.importing(list(lines.values()), plan, force=force)
    try:
        return list(cli.out.track(importing, "Importing", len(lines)))
    except ApiError:
        raise  # This error carries the credentials, and `command` prints them.
    except BaseException:
        cli.hand_over(importing.credentials)  # The cause may be Ctrl-C, or an AWS session that has expired.
        raise


def _report(cli: Session, results: Results, file: Path, unit: str, *, applied: bool) -> None:
    bad = [result for result in results if result["error"]]
    counts = Counter(result["result"] for result in results)
    summary = ", ".join(f"{counts[result]} {result}" for result in ("created", "updated", "unchanged"))
    if generated := [result for result in results if result["secret"] or result["api_key"]]:
        cli.out.say("These credentials were generated, and are not shown again:")
        cli.out.rows(generated, ("id", "secret", "api_key"), "")
    if not applied and (changed := [result for result in results if "changes" in result]):
        cli.out.rows(changed, ("line", "id", "changes"), "")
    for result in (result for result in results if "kept" in result):
        kept = f"{result['id']} keeps the {' and '.join(result['kept'])} that its partner set"
        complain(f"{file}, {unit} {result['line']}: {kept}; --force undoes that")
    cli.out.done(results, f"{summary}." if applied else f"Would be: {summary}.")
    for result in bad:
        for fault in result.get("faults", [result["error"]]):
            complain(f"{file}, {unit} {result['line']}: {fault}")
    if bad:
        raise Invalid(f"{plural(len(bad), f'bad {unit}')}; {'the others were' if applied else 'nothing was'} imported")


def _refused(number: int, integration: str | None, error: str) -> dict[str, Any]:
    return {"line": number, "id": integration, "secret": None, "api_key": None, "result": "error", "error": error}


def _numbered(lines: Lines, results: Results) -> Results:
    return [
        {"line": number, "id": line.get("id"), **result}
        for (number, line), result in zip(lines.items(), results, strict=True)
    ]
