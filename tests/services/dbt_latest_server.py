"""The newest dbt-core, in an environment of its own. The project's own has the one before."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from services.install import conda_packages, python_packages
from services.warm_dbt import warm_dbt

# Building this optional parser downloads a wheel from GitHub, which a test run may not reach.
WITHOUT_PARSER = "dbt-core-experimental-parser; sys_platform == 'never'"


def install(name="dbt-latest", *more):
    import duckdb

    with tempfile.TemporaryDirectory() as folder:
        (overrides := Path(folder, "overrides.txt")).write_text(WITHOUT_PARSER)
        os.environ["UV_OVERRIDE"] = str(overrides)
        try:
            return python_packages(
                name,
                *("dbt-core==1.12.*", "dbt-duckdb", "dbt-postgres", *more),
                f"duckdb=={duckdb.__version__}",  # so that both can open one file
            )
        finally:
            del os.environ["UV_OVERRIDE"]


def with_loom():
    """Apart, since dbt imports every plugin in every command, and this one takes seconds."""
    return install("dbt-loom", "dbt-loom") / "bin/dbt"


def dbt_2():
    """The environment in which trueup runs the last dbt 2 that has a wheel, on DuckDB."""
    return {
        "TRUEUP_DBT": str(python_packages("dbt-2", "dbt-core==2.0.0a4") / "bin/dbt"),
        "LD_LIBRARY_PATH": str(conda_packages("libduckdb", "libduckdb") / "lib"),
        "DBT_LOAD_STANDARD_SNOWFLAKE_DRIVER": "1",  # for every adapter: it downloads no driver
        "DBT_DISABLE_VERSION_CHECK": "1",
        "DBT_ALLOW_EXPERIMENTAL_ADAPTERS": "1",  # PostgreSQL's
    }


@contextmanager
def running_server():
    """Gives the folder to put first on PATH."""
    with warm_dbt(install() / "bin/python", ["duckdb", "postgres"]) as folder:
        yield folder


if __name__ == "__main__":
    install()
    with_loom()
    dbt_2()
