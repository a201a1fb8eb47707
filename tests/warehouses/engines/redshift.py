"""Amazon's driver and dbt-redshift, on PostgreSQL behind `services/redshift_double.py`."""

from contextlib import suppress

import psycopg
from services import redshift_double
from services.redshift_sql import for_postgres
from warehouses.harness import Harness

from trueup.demo.databases import Postgres

_VIEWS = "select viewname, definition from pg_views where schemaname = 'marts'"


class Engine(Harness):
    dialect, server, database = "redshift", "postgres", "cluster"
    slow = "select count(*) from pg_attribute a, pg_attribute b, pg_attribute c"
    types = {"text": "varchar(256)"}
    faults = ("keys turn lower case",)
    costly = ("is_traced", "is_rehearsed")  # the rerun has a diagnosis and a rehearsal too

    def __init__(self, server, folder):
        database, self.port = redshift_double.start(server, self.database)
        super().__init__(database, folder)
        self.views = {}

    def output(self):
        login = {key: getattr(self.at, key) for key in ("host", "user", "password", "dbname")}
        return {"type": "redshift", "port": self.port, "sslmode": "disable", **login}

    def query(self, sql):
        escapes = "options=-cstandard_conforming_strings%3Doff"
        return Postgres(f"{self.at.url}?{escapes}").query(for_postgres(sql))

    def drop(self, dotted):
        """Its views come back with the table, as late-binding ones would."""
        self.views |= dict(self.query(_VIEWS))
        self.query(f"drop table if exists {self.named(dotted)} cascade")

    def append(self, data):
        if len(data.rows) < 100:  # CSV cannot tell a null from empty text
            super().append(data)
        else:
            Postgres(self.at.url).append(data)
        for name in self.views.keys() - dict(self.query(_VIEWS)).keys():
            with suppress(psycopg.ProgrammingError):  # a column that it reads has gone
                Postgres(self.at.url).query(f"create view marts.{name} as {self.views[name]}")
