"""Looks up a connection's settings, and names its hops."""

from pathlib import Path

from trueup.core.connection_settings import ConnectionSettings
from trueup.core.errors import InputError
from trueup.graph.hops import external_id
from trueup.workspace.config import Config
from trueup.workspace.workspace import Workspace


def hop_id(config: Config, connection: str, name: str) -> str:
    """The first connection of a type goes by the type, and any other by its own name."""
    kind = config.connections[connection].type
    first = next(one for one, settings in config.connections.items() if settings.type == kind)
    return external_id(kind if connection == first else connection, name)


def settings_of(workspace: Workspace, connection: str) -> ConnectionSettings:
    """With its `ca_file` starting at the project's folder."""
    if not (settings := workspace.config.connections.get(connection)):
        raise InputError(f"trueup.yml has no connection called '{connection}'. Add it again.")
    file = settings.ca_file and str(workspace.folder / Path(settings.ca_file).expanduser())
    return settings.but(ca_file=file).knowing(workspace.known_words)


def artifacts_connection(workspace: Workspace, given: str) -> tuple[str, ConnectionSettings] | None:
    """The one that `artifacts: connections.NAME` means."""
    if (name := given.removeprefix("connections.")) == given:
        return None
    settings = settings_of(workspace, name)
    if settings.type != "dbt_cloud":
        raise InputError(f"{name} keeps no artifacts. Set `artifacts` to a folder or a URL.")
    return name, settings
