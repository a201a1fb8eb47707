"""trueup init."""

import sys
from typing import Annotated

import typer

from trueup.cli.common import Cli, command


@command()
def init(
    cli: Cli,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")] = False,
    owner: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Who approves fixes. Default: git's user.email."),
    ] = None,
) -> None:
    """Write trueup.yml for this dbt project."""
    from trueup.admin.init import init
    from trueup.workspace.config import FILE_NAME

    workspace = cli.workspace
    can_ask = sys.stdin.isatty() and not (yes or cli.as_json)
    if can_ask and not owner and not (workspace.folder / FILE_NAME).exists():
        default = workspace.git.user_email()
        owner = typer.prompt("Who approves fixes (e-mail address)", default=default, err=True)
    result = init(workspace, owner)
    cli.emit(result)
    if result.created:
        cli.say(f"Wrote {result.path}. Fixes are proposed to {', '.join(result.owners)}.")
    else:
        cli.say(f"{result.path} already exists, and was left as it is.")
    if workspace.missing_driver:
        cli.say(str(workspace.missing_driver))
    cli.say("Next: ", ("trueup doctor" if workspace.missing_driver else "trueup scan", "bold"))
