"""The newest dbt-core, in an environment of its own. The project's own has the one before."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from services.install import python_packages
from services.warm_dbt import warm_dbt

# Building this optional parser downloads a wheel from GitHub, which a test run may not reach.
WITHOUT_PARSER = "dbt-core-experimental-parser; sys_platform == 'never'"


def install():
    import duckdb

    with tempfile.TemporaryDirectory() as folder:
        (overrides := Path(folder, "overrides.txt")).write_text(WITHOUT_PARSER)
        os.environ["UV_OVERRIDE"] = str(overrides)
        try:
            return python_packages(
                "dbt-latest",
                *("dbt-core==1.12.*", "dbt-duckdb", "dbt-postgres"),
                f"duckdb=={duckdb.__version__}",  # so that both can open one file
            )
        finally:
            del os.environ["UV_OVERRIDE"]


@contextmanager
def running_server():
    """Gives the folder to put first on PATH."""
    with warm_dbt(install() / "bin/python", ["duckdb", "postgres"]) as folder:
        yield folder


if __name__ == "__main__":
    install()
