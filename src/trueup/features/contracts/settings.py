"""The `contracts` section of trueup.yml."""

from pathlib import PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, Field

from trueup.core.connection_settings import Endpoint, SecretName
from trueup.core.settings import Section, Settings, Url, Word


def _relative(pattern: str) -> str:
    path = PurePosixPath(pattern)
    if path.is_absolute() or not path.parts or any("**" in p != "**" for p in path.parts):
        raise ValueError("must start at the project's folder, such as contracts/**/*.yaml.")
    return str(path)


class GableSettings(Endpoint):
    url: Url
    """Gable's API, without `/v0`."""
    token_env: SecretName = "GABLE_API_KEY"
    """The variable with the key."""
    lineage_runs: tuple[Word, ...] = ()
    """Ids of Gable's scans of the producers' code."""


class ContractSettings(Settings):
    # Patterns of ODCS files, from the project's folder.
    files: tuple[Annotated[Word, AfterValidator(_relative)], ...] = ()
    """Patterns of ODCS files."""
    gable: GableSettings | None = None
    assets: dict[Word, Word] = Field(default_factory=dict)
    """The dbt asset for each contract whose table has another name."""


CONTRACTS = Section[ContractSettings]("contracts", ContractSettings())
