"""`hookline integration import`: checks the whole file first, so that a bad line changes nothing."""

from collections import Counter
from pathlib import Path
from typing import Any

from hookline.cli import inputs
from hookline.cli.session import Session, plural
from hookline.cli.terminal import complain
from hookline.core import rawjson
from hookline.core.errors import Invalid

Lines = dict[int, dict[str, Any]]


def run(cli: Session, file: Path, *, dry_run: bool) -> None:
    lines, results = _read(file)
    results += _send(cli, lines, dry_run=True)
    applied = not dry_run and not any(result["error"] for result in results)
    if applied:
        results = _send(cli, lines, dry_run=False)
    results.sort(key=lambda result: result["line"])
    bad = [result for result in results if result["error"]]
    counts = Counter(result["result"] for result in results)
    summary = ", ".join(f"{counts[result]} {result}" for result in ("created", "updated", "unchanged"))
    if generated := [result for result in results if result["secret"] or result["api_key"]]:
        cli.out.say("These credentials were generated, and are not shown again:")
        cli.out.rows(generated, ("id", "secret", "api_key"), "")
    cli.out.done(results, f"{summary}." if applied else f"Would be: {summary}.")
    for result in bad:
        complain(f"{file}, line {result['line']}: {result['error']}")
    if bad:
        raise Invalid(f"{plural(len(bad), 'bad line')}; {'the others were' if applied else 'nothing was'} imported")


def _read(file: Path) -> tuple[Lines, list[dict[str, Any]]]:
    lines: Lines = {}
    errors = []
    first_use: dict[tuple[str, str], int] = {}
    for number, text in inputs.numbered_lines(file):
        try:
            line = rawjson.load(text, "the line")
            for field in ("id", "api_key"):
                value = line.get(field)
                if isinstance(value, str) and (first := first_use.setdefault((field, value), number)) != number:
                    raise Invalid(f"line {first} has the same {field}")
            lines[number] = line
        except Invalid as error:
            blank = dict.fromkeys(("id", "secret", "api_key"))
            errors.append({"line": number, **blank, "result": "error", "error": str(error)})
    return lines, errors


def _send(cli: Session, lines: Lines, *, dry_run: bool) -> list[dict[str, Any]]:
    results = cli.admin.import_integrations(list(lines.values()), dry_run=dry_run)
    tracked = cli.out.track(results, "Checking" if dry_run else "Importing", len(lines))
    return [
        {"line": number, "id": line.get("id"), **result}
        for (number, line), result in zip(lines.items(), tracked, strict=True)
    ]
