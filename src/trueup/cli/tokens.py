"""trueup token create, list and revoke."""

from typing import Annotated, Literal

import typer

from trueup.cli.common import Cli, command, group

token = group("token", "Make and revoke tokens.")


@command(under=token)
def create(
    cli: Cli,
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="What it is for.")],
    role: Annotated[
        Literal["viewer", "owner", "admin", "agent"] | None,
        typer.Option(help="Default: owner. An agent's token can never approve."),
    ] = None,
    person: Annotated[
        str | None, typer.Option("--for", metavar="ADDRESS", help="Whose it is. Default: yours.")
    ] = None,
    scope: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Keep only these of the role's scopes.")
    ] = None,
    days: Annotated[
        float | None, typer.Option(min=0.001, max=3650, metavar="N", help="Until it expires.")
    ] = None,
) -> None:
    """Print a new token. It is not shown again."""
    from trueup.operations.control import create_token_here

    made, secret = cli.ask(
        create_token_here, name=name, role=role, person=person, scopes=scope or (), days=days
    )
    cli.emit({"token": secret, **dict(made)})
    cli.say(secret)


@command("list", under=token)
def list_tokens(cli: Cli) -> None:
    """List tokens, without their secrets."""
    from trueup.core.base import utc_now
    from trueup.operations.control import list_tokens

    found = cli.ask(list_tokens).tokens
    for one in found:
        until = f"until {one.expires_at:%Y-%m-%d %H:%M} UTC" if one.expires_at else "live"
        state = "revoked" if one.revoked_at else until if one.is_live(utc_now()) else "expired"
        scopes = ", ".join(one.scopes)
        cli.say((one.id, "bold"), f"  {one.name}  {one.person}  {one.role} ({scopes})  {state}")
    if not found:
        cli.say("No tokens of yours. `trueup token create --name NAME` makes one.")


@command(under=token)
def revoke(cli: Cli, id: Annotated[str, typer.Argument(metavar="ID", help="Or its name.")]) -> None:
    """End a token at once."""
    from trueup.operations.control import revoke_token

    revoked = cli.ask(revoke_token, id=id)
    cli.say((revoked.id, "bold"), f" ({revoked.name}) is revoked.")
