import json

import duckdb
import pytest
from control.shop import Shop

from trueup.cli import run


@pytest.fixture
def shop(request, tmp_path, monkeypatch):
    """On DuckDB and SQLite, or with the parameter `postgres` on PostgreSQL for both."""
    monkeypatch.delenv("TRUEUP_STORE_URL", raising=False)
    monkeypatch.setenv("TRUEUP_DEBUG", "1")
    if getattr(request, "param", "duckdb") == "postgres":
        database = request.getfixturevalue("postgres")
        monkeypatch.setenv("TRUEUP_STORE_URL", database.url)
        fields = ("host", "port", "user", "password", "dbname")
        target = {"type": "postgres"} | {name: getattr(database, name) for name in fields}
    else:
        target = {"type": "duckdb", "path": str(tmp_path / "warehouse.duckdb")}
        duckdb.connect(target["path"]).close()
    (tmp_path / "shop").mkdir()
    shop = Shop(tmp_path / "shop")
    shop.create(target)
    return shop


@pytest.fixture
def trueup(shop, capsys):
    """Runs a command line, checks its exit status and gives its JSON document."""

    def call(line, status=0):
        capsys.readouterr()
        actual = run([*line.split(), "--json", "--project-dir", str(shop.folder)])
        output = capsys.readouterr()
        assert actual == status, output.err + output.out
        return json.loads(output.out)

    return call
