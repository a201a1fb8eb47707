"""trueup demo."""

import os
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trueup.cli.common import Cli, command
from trueup.cli.incident_text import number, show_incident, show_proposal
from trueup.cli.receipts import show_outcome

if TYPE_CHECKING:
    from trueup.demo.tour import Tour


@command()
def demo(
    cli: Cli,
    no_serve: Annotated[
        bool, typer.Option("--no-serve", help="Run to the receipts unattended, as it always does.")
    ] = False,
    folder: Annotated[
        Path | None,
        typer.Option("--dir", metavar="DIR", help="Where the estates go. Default: a new folder."),
    ] = None,
    postgres: Annotated[
        str | None, typer.Option(metavar="URL", help="An empty database to use instead of DuckDB.")
    ] = None,
) -> int:
    """Build two sample warehouses, break them, and repair them."""
    from concurrent.futures import ThreadPoolExecutor

    from trueup.app.config import REDIRECTS
    from trueup.demo.estates import ESTATES
    from trueup.demo.tour import tour

    # The demo keeps away from the user's own store and dbt settings.
    for name in [name for name in os.environ if name.startswith(("DBT_", *REDIRECTS))]:
        del os.environ[name]
    root = folder or Path(tempfile.mkdtemp(prefix="trueup-demo-"))
    yesterday = (datetime.now(UTC) - timedelta(days=1)).date()

    def run(name: str) -> "Tour":
        return tour(
            name, root / name, yesterday, postgres, lambda text: cli.progress(f"[{name}] {text}")
        )

    with ThreadPoolExecutor() as pool:
        tours = list(pool.map(run, ESTATES))
    cli.emit(
        {
            "incidents": [t.closed.but(proposals=t.closed.earlier_proposals) for t in tours],
            "receipts": [t.receipt for t in tours],
            "folder": str(root),
        }
    )
    right = [_show(cli, t) for t in tours]
    cli.say()
    cli.say(f"Both estates are in {root}. Try there:")
    cli.say(f"  trueup --project-dir {root / 'lender'} receipts {tours[0].receipt.id}")
    cli.say(f"  trueup --project-dir {root / 'lender'} explain int_payments_matched")
    return 0 if all(right) else 1


def _show(cli: Cli, tour: "Tour") -> bool:
    story = tour.estate.story
    cli.say()
    cli.say((story.title, "bold underline"))
    cli.say((story.summary, "italic"))
    show_incident(cli, tour.found, "UTC")
    if tour.merged:
        cli.say(("The owner commits the diff, and the next scan offers:", "bold"))
        show_proposal(cli, tour.merged.proposals[0])
        cli.say()
    cli.say((f"{tour.receipt.approver} approves {tour.receipt.proposal}, and it runs:", "bold"))
    show_outcome(cli, tour.receipt, brief=True)
    cli.say(("Receipt   ", "bold"), f"{tour.receipt.id}, signed")
    figures, truth = tour.estate.figures(), tour.estate.truth
    for name, value in figures.items():
        verdict = "as generated" if value == truth[name] else f"but {truth[name]} was generated"
        cli.say(("Truth     ", "bold"), f"{name}: {number(float(value))}, {verdict}")
    return tour.receipt.verdict == "passed" and figures == truth
