from dataclasses import replace

import psycopg
import pytest
from services.postgres_server import Database


def test_the_server_checks_passwords(postgres: Database) -> None:
    """Tests of a wrong password would prove nothing on a server that trusts everyone."""
    with psycopg.connect(postgres.url) as connection:
        assert connection.execute("select current_database()").fetchone() == (postgres.dbname,)
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(replace(postgres, password="wrong").url)
