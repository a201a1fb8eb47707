"""The commands `trueup metrics list`, `query` and `define`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from trueup.cli.common import Cli, command
from trueup.cli.metrics import figure, metrics
from trueup.core.errors import TrueupError

if TYPE_CHECKING:
    from trueup.features.metrics.questions import Answer, Definition


Grain = Literal["day", "week", "month", "quarter", "year"]


@command("list", under=metrics)
def list_series(
    cli: Cli, asset: Annotated[str | None, typer.Option(help="Only this asset's.")] = None
) -> None:
    """List the approved metrics with their dimensions, and the posted series."""
    from trueup.features.metrics.operations import list_metrics, list_series

    found, defined, notes = cli.ask(list_series, asset=asset), [], []
    try:
        wanted = asset and cli.workspace.graph.resolve(asset).id
        defined = [
            one for one in cli.ask(list_metrics).metrics if not wanted or wanted in one.assets
        ]
    except TrueupError as error:  # the posted series need neither dbt nor the warehouse
        notes.append(f"The approved metrics could not be read. {error}")
        cli.progress(f"Note: {notes[0]}")
    cli.emit({"metrics": found, "definitions": defined, "notes": notes})
    for definition in defined:
        _show_definition(cli, definition)
    if not defined and not notes:
        cli.say("No metric is approved. Define one in dbt, or see `trueup metrics define --help`.")
    for one in found:
        newest = f"{figure(one.value)} at {one.time:%Y-%m-%d %H:%M} UTC"
        cli.say((one.name, "bold"), f"  {one.asset}  {newest}  (points: {one.count:,})")
    if not found:
        cli.say("No flow has posted a series. See `trueup metrics post --help`.")


@command(under=metrics)
def query(
    cli: Cli,
    metric: Annotated[str, typer.Argument(help="A name from `trueup metrics list`.")],
    by: Annotated[list[str] | None, typer.Option(metavar="DIMENSION", help="Repeatable.")] = None,
    grain: Annotated[Grain | None, typer.Option(help="A value for each such period.")] = None,
    start: Annotated[
        datetime | None,
        typer.Option("--from", metavar="DATE", formats=["%Y-%m-%d"], help="The first day."),
    ] = None,
    end: Annotated[
        datetime | None,
        typer.Option("--to", metavar="DATE", formats=["%Y-%m-%d"], help="The last day."),
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="DIMENSION=VALUE", help="Repeatable.")
    ] = None,
    limit: Annotated[int, typer.Option(metavar="N", help="The most rows, up to 1,000.")] = 100,
) -> None:
    """Answer from an approved metric with one read-only query, and show that query."""
    from trueup.features.metrics.operations import query_metric

    dates: dict[str, Any] = {"grain": grain, "start": start, "end": end}
    answer = cli.ask(query_metric, metric=metric, by=by, where=where, limit=limit, **dates)
    show_answer(cli, answer)


@command(under=metrics)
def define(
    cli: Cli,
    name: Annotated[str, typer.Argument(help="Such as net_sales.")],
    expression: Annotated[str, typer.Argument(help="An aggregate, such as 'sum(amount)'.")],
    asset: Annotated[str, typer.Option(help="The table whose rows it aggregates.")],
    description: Annotated[str, typer.Option(metavar="TEXT", help="What it means.")],
    time: Annotated[str | None, typer.Option(metavar="COLUMN", help="What dates a row.")] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A dimension. Repeatable.")
    ] = None,
) -> None:
    """Propose a metric as a fact. It counts once an owner promotes it."""
    from trueup.cli.notes_and_facts import show_fact
    from trueup.operations.facts import propose_fact

    metric = {"name": name, "expression": expression, "time": time, "dimensions": by or ()}
    fact = cli.ask(propose_fact, asset=asset, text=description, metric=metric)
    cli.emit({"facts": [fact]})
    show_fact(cli, fact)
    if fact.status == "proposed":
        cli.say(f"An owner approves it with `trueup facts promote {fact.id}`.")
    else:
        cli.say(f"Nothing was proposed: {fact.decided_by} has {fact.status} the same already.")


def _show_definition(cli: Cli, one: "Definition") -> None:
    cli.say(
        (one.name, "bold"), f"  {one.description or one.label}", (f"  ({one.defined_by})", "dim")
    )
    names = ", ".join(dimension.name for dimension in one.dimensions)
    cli.say("  ", one.refused or f"by {names or 'nothing'}")


def show_answer(cli: Cli, answer: "Answer") -> None:
    cli.say((answer.metric, "bold"), f"  {answer.description}", (f"  ({answer.defined_by})", "dim"))
    table = [answer.columns, *answer.cells]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for *labels, value in table:
        cells = (label.ljust(width) for label, width in zip(labels, widths, strict=False))
        cli.say("  ".join((*cells, value.rjust(widths[-1]))))
    if answer.is_empty:
        cli.say("No rows match, or none has a value.")
    for note in answer.notes:
        cli.say(f"Note: {note}")
    for caveat in answer.caveats:
        cli.say(("Caveat: ", "yellow"), caveat)
    cli.say()
    for line in answer.sql.splitlines():
        cli.say((line, "dim"))
