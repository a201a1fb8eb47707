"""The warehouses that trueup can reach, by dbt's adapter name."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from trueup.connectors.profile import Profile
from trueup.connectors.sandbox import Sandbox
from trueup.domain.errors import InputError
from trueup.domain.ports import Warehouse, Writer


class OpenWarehouse(Warehouse, Protocol):
    def close(self) -> None: ...


class Adapter(NamedTuple):
    warehouse: Callable[..., OpenWarehouse]
    writer: Callable[[Profile], Writer]
    sandbox: Callable[[Profile, Path, bool], Sandbox]


# Each imports its driver when called, so that a scan pays for one only.
def _duckdb() -> Adapter:
    from trueup.connectors.duckdb import DuckDBWarehouse, DuckDBWriter, sandbox

    return Adapter(DuckDBWarehouse, DuckDBWriter, sandbox)


def _postgres() -> Adapter:
    from trueup.connectors.postgres import PostgresWarehouse, PostgresWriter, sandbox

    return Adapter(PostgresWarehouse, PostgresWriter, sandbox)


ADAPTERS = {"duckdb": _duckdb, "postgres": _postgres}


def adapter(profile: Profile) -> Adapter:
    if profile.adapter not in ADAPTERS:
        raise InputError(
            f"Target '{profile.target}' in {profile.file} is of type {profile.adapter}, and trueup "
            f"supports {' and '.join(ADAPTERS)}. Choose another target with --target."
        )
    return ADAPTERS[profile.adapter]()


def open_warehouse(profile: Profile, *, timeout: float, budget: float) -> OpenWarehouse:
    """Connects at the first query. `timeout` is seconds per query, `budget` seconds in all."""
    return adapter(profile).warehouse(profile, timeout=timeout, budget=budget)


def open_writer(profile: Profile) -> Writer:
    return adapter(profile).writer(profile)
