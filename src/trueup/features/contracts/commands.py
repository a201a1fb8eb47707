"""trueup contracts."""

from typing import Annotated

import typer

from trueup.cli.common import Cli, command


@command()
def contracts(
    cli: Cli,
    asset: Annotated[
        str | None, typer.Argument(metavar="[ASSET]", help="Only its contracts, with their terms.")
    ] = None,
) -> None:
    """List the data contracts from Gable, ODCS files and dbt, and the assets that they cover."""
    from trueup.features.contracts.operations import all_contracts, get_contracts
    from trueup.measure.wording import short

    found = cli.ask(get_contracts, asset=asset) if asset else cli.ask(all_contracts)
    for one in sorted(found.contracts, key=lambda one: (not one.asset, one.asset or one.subject)):
        about = filter(None, (one.title, ", ".join(one.owners), one.enforcement))
        name = (short(one.asset), "bold") if one.asset else (f"{one.subject} (no asset)", "yellow")
        cli.say(name, "  ", "; ".join(about))
        parts = {
            "From": [one.source] * bool(one.source),
            "Columns": [f"{column.name} {column.type}" for column in one.columns],
            "Terms": [str(term) for term in one.terms],
            "Unchecked": list(one.unchecked),
            "Code": [str(path) for path in one.code if not path.column],
        }
        for label, lines in parts.items() if asset else ():
            cli.section(label, lines, 11)
    if not found.contracts:
        which = f" covers {asset}" if asset else " was found"
        cli.say(f"No contract{which}. docs/governance.md shows how to add them.")
    cli.notes(found.notes)
