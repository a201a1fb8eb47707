"""trueup privacy."""

from itertools import groupby
from typing import Annotated

import typer

from trueup.cli.common import Cli, command
from trueup.cli.incident_text import show_proposal
from trueup.core.errors import InputError

_STYLES = {"new": "yellow", "proposed": "cyan", "marked": "green", "rejected": "dim"}


@command()
def privacy(
    cli: Cli,
    select: Annotated[
        list[str] | None, typer.Argument(metavar="[SELECT]...", help="Assets or dbt selectors.")
    ] = None,
    propose: Annotated[
        bool, typer.Option("--propose", help="Ask the owners to mark the new ones in dbt's YAML.")
    ] = False,
    column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Propose only this one. Repeatable.")
    ] = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Leave this column out. Repeatable.")
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Propose rejected ones too.")] = False,
) -> None:
    """Find the columns that hold personal data, and propose to mark them."""
    from trueup.features.privacy.operations import classify_columns, propose_classifications
    from trueup.measure.wording import short

    chosen = {"select": select or ()}
    if propose:
        chosen |= {"columns": column or (), "without": without or ()}
        offered = cli.ask(propose_classifications, chosen, again=again)
        for proposal in offered.proposals:
            show_proposal(cli, proposal)
        if not offered.proposals:
            cli.say("Nothing new to propose.")
        cli.notes(offered.notes)
    elif column or without or again:
        raise InputError("--column, --without and --again choose what to propose. Add --propose.")
    else:
        found = cli.ask(classify_columns, chosen)
        for asset, some in groupby(found.columns, lambda one: one.asset):
            cli.say((short(asset), "bold"))
            for one in some:
                state = (f"{one.state:<9}", _STYLES[one.state])
                cli.say("  ", state, f"{one.column}: {one.label}", (f"  {one.evidence}", "dim"))
        new = sum(one.state == "new" for one in found.columns)
        cli.say(
            f"Tables sampled: {found.tables}. Columns classified: {len(found.columns)}, {new} new."
            + " `trueup privacy --propose` drafts the diffs." * bool(new)
        )
        cli.notes(found.notes)
