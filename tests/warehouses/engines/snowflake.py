import os
from functools import cached_property

from warehouses.harness import Harness

from trueup.demo.databases import _as_csv


class Engine(Harness):
    dialect = server = "snowflake"
    database = "SHOP"
    slow = (
        "with g as (select seq8() as n from table(generator(rowcount => 500000))) "
        "select sum(a.n * b.n) as total from g as a, g as b where a.n + b.n > 0"
    )
    types = {"timestamptz": "timestamp_tz", "timestamp": "timestamp_ntz"}
    faults = ("keys turn lower case",)

    def output(self):
        return {
            "type": "snowflake",
            "account": "test",
            "host": "127.0.0.1",
            "port": self.at.port,
            "protocol": "http",
            "user": "ada",
            "password": "pa55-w0rd",
            "role": "writer",
            "database": "shop",
            "warehouse": "small",
        }

    def env(self):
        return {"PATH": f"{self.at.dbt}{os.pathsep}{os.environ['PATH']}"}

    @cached_property
    def connection(self):
        return self.connect()

    def connect(self):
        import snowflake.connector

        given = {key: value for key, value in self.output().items() if key != "type"}
        return snowflake.connector.connect(**given, platform_detection_timeout_seconds=0)

    def query(self, sql):
        return self.connection.cursor().execute(sql).fetchall()

    def spelt(self, name):
        return name.upper()

    def append(self, data):
        if len(data.rows) < 100:  # CSV cannot tell a null from empty text
            return super().append(data)
        (file := self.folder / "rows.csv").write_bytes(_as_csv(data))
        return self.at.control(
            sql=f"copy {self.named(data.name)} from '{file}' (auto_detect false)"
        )
