"""Opening the project's DataHub."""

from pathlib import Path

from trueup.core.errors import InputError
from trueup.features.datahub.api.client import DataHub
from trueup.features.datahub.relay.tokens import address
from trueup.features.datahub.settings import DATAHUB
from trueup.workspace.workspace import Workspace


def open_datahub(workspace: Workspace) -> DataHub:
    """The caller closes it, as with `contextlib.closing`."""
    if not (settings := DATAHUB.of(workspace.settings)):
        raise InputError("trueup.yml has no `datahub`. docs/catalog.md shows how to add it.")
    file = settings.ca_file and str(workspace.folder / Path(settings.ca_file).expanduser())
    relayed = address(workspace) if settings.relay_secret_env else ()
    return DataHub(settings.but(ca_file=file), *relayed)
