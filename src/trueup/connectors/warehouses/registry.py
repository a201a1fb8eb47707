"""The warehouses that trueup can reach, by dbt's adapter name."""

from importlib import import_module
from typing import NamedTuple

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.adapter import Adapter, OpenWarehouse
from trueup.connectors.warehouses.metered import TAG, Limits, Usage
from trueup.core.errors import NoDriverError
from trueup.core.interfaces import Writer


class Entry(NamedTuple):
    folder: str  # its `warehouse` module has an `ADAPTER`; imported on use, so a scan pays for one
    dialect: str
    extra: str | None = None  # of this package, which installs the driver


ADAPTERS = {
    "duckdb": Entry("duckdb", "duckdb"),
    "postgres": Entry("postgres", "postgres"),
    "redshift": Entry("redshift", "redshift", "redshift"),
    "trino": Entry("trino", "trino", "trino"),
    "spark": Entry("spark", "spark", "spark"),
    "databricks": Entry("databricks", "databricks"),
    "snowflake": Entry("snowflake", "snowflake", "snowflake"),
    "bigquery": Entry("bigquery", "bigquery", "bigquery"),
    "mysql": Entry("mysql", "mysql", "mysql"),
    "mariadb": Entry("mysql", "mysql", "mysql"),
}
# sqlglot's dialect for adapters without a driver, where it is not named as they are.
_DIALECTS = {
    **dict.fromkeys(("sqlserver", "synapse"), "tsql"),
    **dict.fromkeys(("glue", "fabricspark"), "spark"),
    **dict.fromkeys(("alloydb", "greenplum", "timescaledb"), "postgres"),
    "impala": "hive",
    "tidb": "mysql",
}


def dialect_for(adapter_type: str) -> str:
    from sqlglot import Dialect

    if entry := ADAPTERS.get(adapter_type):
        return entry.dialect
    name = _DIALECTS.get(adapter_type, adapter_type)
    return name if Dialect.get(name) else ""  # sqlglot's name for standard SQL


def adapter(profile: Profile) -> Adapter:
    entry = ADAPTERS.get(profile.adapter)
    if entry is None:
        raise NoDriverError(
            f"Target '{profile.target}' is of type {profile.adapter}, and trueup has no driver for "
            "it, so its data is not watched. `lineage`, `impact`, `explain` and `review --static` "
            "work from what `dbt docs generate` writes. For the rest, choose a --target of one of "
            f"these types: {', '.join(ADAPTERS)}."
        )
    try:
        found: Adapter = import_module(f"{__package__}.{entry.folder}.warehouse").ADAPTER
    except ImportError as error:
        if entry.extra is None:
            raise
        raise NoDriverError(
            f"Target '{profile.target}' is of type {profile.adapter}, whose driver is missing "
            f"({error}). Install it: pip install '/path/to/trueup/checkout[{entry.extra}]'"
        ) from None
    return found


def open_warehouse(
    profile: Profile,
    *,
    timeout: float,
    budget: float,
    gigabytes: float | None = None,
    usage: Usage | None = None,
) -> OpenWarehouse:
    """Connects at the first query."""
    scan = None if gigabytes is None else round(gigabytes * 1e9)
    return adapter(profile).warehouse(profile, Limits(timeout, budget, scan, TAG, usage))


def open_writer(profile: Profile) -> Writer:
    return adapter(profile).writer(profile)
