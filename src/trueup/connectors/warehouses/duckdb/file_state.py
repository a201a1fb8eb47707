"""Whether a DuckDB database's columns can have changed, told without opening it."""

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.duckdb.copies import is_settled, state_of
from trueup.connectors.warehouses.duckdb.paths import local_file
from trueup.core.interfaces import Warehouse

# Table functions, and files that are named like tables.
_VIEWS_OF_FILES = r"""select count(*) from duckdb_views() where not internal and regexp_matches(
    sql, '(FROM|JOIN) [\w."]+\(|(read_\w+|_scan)\(|\.(parquet|[ct]sv|\w*json\w*|xlsx|gz|zst)\b', 'i'
)"""


def file_state(profile: Profile) -> str | None:
    """Differs after any write. None if that cannot be told from the file."""
    if profile.options.get("attach") or profile.options.get("plugins"):
        return None
    file = local_file(profile)
    return f"{file} {state_of(file)}" if file and file.exists() and is_settled(file) else None


def reads_other_files(warehouse: Warehouse) -> bool:
    """Whether a view's columns may be those of a file outside the database."""
    return bool(warehouse.rows(_VIEWS_OF_FILES)[0][0])
