"""trueup explain and scores."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from trueup.cli.common import WHOLE, Cli, command
from trueup.cli.lineage import AssetName, heading
from trueup.cli.notes_and_facts import show_fact, show_note
from trueup.cli.scan import AsOf, parse_time

if TYPE_CHECKING:
    from trueup.catalog.explain import Explanation
    from trueup.catalog.scores import Scores


@command()
def explain(cli: Cli, asset: AssetName, as_of: AsOf = None) -> None:
    """Show what is known about an asset, what was inferred, and what watches it."""
    from trueup.operations.assets import explain_table

    cli.workspace.as_of = parse_time(as_of, cli.workspace)
    report = cli.ask(explain_table, WHOLE, asset=asset)
    cli.say((report.asset, "bold"))
    _known(cli, report)
    _inferred(cli, report)
    for title, incidents in (
        ("Open", report.open_incidents),
        ("Past", report.past_incidents),
    ):
        rows = [(i.id, i.state.replace("_", " "), i.description) for i in incidents]
        _table(cli, f"{title} incidents", rows)
    if report.hops:
        heading(cli, "Noted hops")
    for note in report.hops:
        show_note(cli, note, "  ")
    if report.facts:
        heading(cli, "Facts")
    for fact in report.facts:
        show_fact(cli, fact, "  ")
    if report.scores:
        _parts(cli, report.scores)
    cli.notes(report.notes)


@command()
def scores(
    cli: Cli,
    asset: Annotated[str | None, typer.Argument(metavar="[ASSET]", help="Show its parts.")] = None,
) -> None:
    """Show each table's quality and trust, from 0 to 100, where they were measured."""
    from trueup.operations.assets import list_scores

    report = cli.ask(list_scores, asset=asset)
    if asset:
        cli.say((report.scores[0].asset, "bold"))
        _parts(cli, report.scores[0])
    else:
        width = max((len(one.label) for one in report.scores), default=0)
        cli.say((f"{'Table':<{width}}  Quality  Trust  Not passed", "bold"))
        for one in report.scores:
            short = [_lacking(p.name, p.state) for p in one.quality.parts if p.state != "pass"]
            figures = f"{one.quality.value!s:>7}  {one.trust.value!s:>5}"
            if one.quality.value is None:
                figures, short = f"{'not measured':>14}", [one.quality.parts[0].detail]
            cli.say(f"{one.label:<{width}}  {figures}  {', '.join(short)}".rstrip())
    cli.notes(report.notes)


def _lacking(name: str, state: str) -> str:
    return name if state in ("fail", "partial") else f"{name} ({state.replace('_', ' ')})"


def _known(cli: Cli, report: "Explanation") -> None:
    for (source, at), facts in groupby(report.properties, lambda fact: (fact.source, fact.at)):
        rows = [
            (f.name, f"{f.value:,}" if isinstance(f.value, int) else " ".join(str(f.value).split()))
            for f in facts
        ]
        _table(cli, f"From {source}, {at:%Y-%m-%d %H:%M} UTC", rows)
    if hub := report.datahub:
        rows = [(one.name, " ".join(one.value.split())) for one in hub.said]
        _table(cli, f"From {hub.source}, {hub.at:%Y-%m-%d %H:%M} UTC", rows)
    links = (
        ("reads", report.parents),
        ("feeds" if report.kind == "external" else "read by", report.children),
    )
    _table(cli, "Lineage", [(name, ", ".join(ids)) for name, ids in links if ids])
    columns = [
        (c.name, c.type or "", ", ".join(c.tests), " ".join(c.description.split()))
        for c in report.columns
    ]
    _table(cli, "Columns", columns)
    _table(cli, "dbt tests", [(test.status or "no result", test.name) for test in report.tests])


def _inferred(cli: Cli, report: "Explanation") -> None:
    if report.inferences:
        heading(cli, "Inferred, and how to override it in trueup.yml")
    for one in report.inferences:
        cli.say(f"  {one.name:<14} {one.value or 'none'}: {one.reason}")
        cli.say(" " * 17, (one.override, "dim"))
    for title, monitors in (("Monitors", report.monitors), ("Joins and filters", report.watched)):
        rows = [(one.metric, one.subject or "", one.detects) for one in monitors]
        _table(cli, f"{title}, and the smallest change that each sees", rows)


def _parts(cli: Cli, scores: "Scores") -> None:
    at = f", from the scan of {scores.scanned_at:%Y-%m-%d %H:%M} UTC" if scores.scanned_at else ""
    for title, score in (("Quality", scores.quality), ("Trust", scores.trust)):
        rows = [
            (
                p.name,
                f"{p.weight * p.share:2.0f} of {p.weight}" if p.is_measured else "",
                p.state.replace("_", " "),
                p.detail,
            )
            for p in score.parts
        ]
        value = "not measured" if score.value is None else score.value
        _table(cli, f"{title} {value}" + f" ({score.basis})" * bool(score.basis) + at, rows)


def _table(cli: Cli, title: str, rows: Sequence[Sequence[str]]) -> None:
    if rows:
        heading(cli, title)
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width)
        cli.say("  ", "  ".join(cells).rstrip())
