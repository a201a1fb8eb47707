"""trueup poll and trueup openlineage."""

import sys
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from trueup.cli.common import Cli, command
from trueup.core.files import read_bytes


@command()
def poll(
    cli: Cli,
    names: Annotated[
        list[str] | None, typer.Argument(help="Connections, datahub or gable. Default: all.")
    ] = None,
    listed: Annotated[
        bool, typer.Option("--list", help="Show what each job reads and writes.")
    ] = False,
) -> int:
    """Read jobs, runs, syncs and dashboards from the connections. Each scan does so too."""
    from trueup.operations.scans import poll_connections

    found = cli.ask(poll_connections, names=names or (), with_hops=listed)
    for one in found.polls:
        status = ("failing  ", "red") if one.trouble else ("ok       ", "green")
        cli.say(status, (f"{one.connection}  ", "bold"), one.trouble or one.summary)
        for placed in (placed for placed in found.hops if placed.connection == one.connection):
            cli.say(" " * 9, placed.id)
            for verb, data in (("reads", placed.hop.reads), ("writes", placed.hop.writes)):
                if data:
                    cli.say(" " * 11, (f"{verb} ", "dim"), ", ".join(map(str, data)))
    cli.notes(found.notes)
    return 3 * any(one.trouble for one in found.polls)


@command()
def openlineage(
    cli: Cli, file: Annotated[str, typer.Argument(help="JSON events, or - for standard input.")]
) -> None:
    """Take OpenLineage events into the lineage and the timeline."""
    from trueup.connectors.openlineage import MAX_BYTES, read_events
    from trueup.operations.posts import post_lineage_events

    source = sys.stdin.buffer if file == "-" else Path(file)
    content = read_bytes(source, MAX_BYTES, "Send fewer events at a time.")
    events = read_events(content, cache(cli.workspace.known_words))
    received = cli.ask(post_lineage_events, events=events)
    cli.say(f"Events taken: {received.events:,}.")
    for asset in received.assets:
        cli.say(f"  {asset}")
    cli.notes([f"Left out {part}." for part in received.left_out])
