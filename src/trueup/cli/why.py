"""trueup why."""

from typing import TYPE_CHECKING, Annotated

import typer

from trueup.cli.common import Cli, command
from trueup.cli.lineage import AssetName
from trueup.cli.scan import AsOf, parse_time

if TYPE_CHECKING:
    from trueup.core.why import Answer

_COLOURS = {"fault": "bold red", "moved": "bold", "usual": "bold green", "cannot_tell": "yellow"}


@command()
def why(
    cli: Cli,
    asset: AssetName,
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Its sum. Default: the row count.")
    ] = None,
    measure: Annotated[
        str | None, typer.Option(metavar="SQL", help="Such as 'sum(paid) / count(*)'.")
    ] = None,
    on: Annotated[
        str | None,
        typer.Option(metavar="PERIOD", help="2026-03-04, 2026-03 or FROM..TO. Default: yesterday."),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="PERIOD", help="Default: what is usual.")
    ] = None,
    where: Annotated[str | None, typer.Option(metavar="SQL", help="Only these rows.")] = None,
    as_of: AsOf = None,
    opens: Annotated[bool, typer.Option("--open", help="Open an incident for a fault.")] = False,
    with_sql: Annotated[
        bool, typer.Option("--sql", help="Show the evidence, and what was tested.")
    ] = False,
) -> int:
    """Trace a number to its cause. Exit status 1 if that is a fault."""
    from trueup.operations.why import explain_number

    answer = cli.ask(
        explain_number,
        asset=asset,
        column=column,
        measure=measure,
        on=on,
        against=against,
        where=where,
        as_of=parse_time(as_of, cli.workspace),
        opens=opens,
    )
    show_answer(cli, answer, with_sql)
    return int(answer.verdict == "fault")


def show_answer(cli: Cli, answer: "Answer", with_sql: bool = False) -> None:
    from trueup.measure.wording import signed

    cli.say((answer.summary, _COLOURS[answer.verdict]))
    for cause in answer.causes:
        cli.say((f"{signed(cause.effect):>12}  ", "bold"), cause.summary)
    if answer.causes and answer.unexplained is not None:
        cli.say(f"{signed(answer.unexplained):>12}  {answer.rest_in_words}")
    if answer.slices:
        cli.say("The move lies in:")
    for one in answer.slices:
        cli.say(f"{signed(one.effect):>12}  {one.in_words}")
    if answer.verdict == "moved" and not answer.slices:
        cli.say("No slice moved more than the rest.")
    for why_not in answer.untested:
        cli.say(("Not tested: ", "yellow"), why_not)
    cli.notes(answer.notes)
    if answer.incident:
        cli.say(f"Next: `trueup incidents {answer.incident}`.")
    if with_sql:
        for shown in (*(e for cause in answer.causes for e in cause.evidence), *answer.evidence):
            cli.say_all(
                [[""], [(shown.claim, "bold")], *([line] for line in shown.sql.splitlines())]
            )
            cli.say_all([("  " + "  ".join(map(str, row)), "dim")] for row in shown.result)
        cli.say()
        cli.section("Ruled out", answer.ruled_out, 11)
