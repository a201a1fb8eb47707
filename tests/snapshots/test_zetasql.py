"""Every statement of BigQuery's snapshots, analysed by ZetaSQL against the tables of the cases."""

import re
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest
from services.bigquery_engine import fields
from services.zetasql_judge import Judge, RejectedError, column, columns, statements
from snapshots.cases import TABLES
from spend.sample import GRAPH, NOW, OLD, TODAY

from trueup.features.spend.history.retained import Jobs
from trueup.features.spend.settings import SpendSettings

pytestmark = [pytest.mark.stories, pytest.mark.xdist_group("zetasql")]
FILES = sorted(Path(__file__).with_name("bigquery").glob("*.sql"))
# The cases `times` and `parity` name a column for each kind of value.
T = columns(date="DATE", timestamp="DATETIME", timestamptz="TIMESTAMP", text="STRING")
T += columns(epoch_s="INTEGER", epoch_ms="INTEGER", hash="STRING", sum="FLOAT", hex="BYTES")
T += columns(micros="DATETIME", json="JSON", **{"zoned micros": "TIMESTAMP"})


@cache
def stored():
    with duckdb.connect() as database:
        database.execute(TABLES)
        read = {name: database.table(name) for name in ("raw.orders", "raw.buyers", "marts.sales")}
        found = {name: [*map(column, fields(t.columns, t.types))] for name, t in read.items()}
    return found | {"t": T, "trueup_backup.sales": found["marts.sales"]}


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_zetasql_accepts_the_snapshot(file):
    judge, tables, objections = Judge(), dict(stored()), []
    sent = list(statements(file.read_text()))
    assert len(sent) == file.read_text().count(";\n")
    for sql in sent:
        try:
            if re.search(r"^CREATE (TEMPORARY )?TABLE", sql, re.MULTILINE):
                tables |= judge.created(sql, tables.get)
            else:
                judge.analyse(sql, tables.get)
        except RejectedError as error:
            objections.append(f"{error}\n{sql.strip()}")
    assert not objections, "\n\n".join(objections)


@pytest.mark.parametrize("billing", ["bytes", "slots"])
def test_zetasql_accepts_the_queries_of_spend(billing):
    def records(name, *inner):
        fields = [{"name": one, "type": "STRING"} for one in inner]
        return column({"name": name, "type": "RECORD", "mode": "REPEATED", "fields": fields})

    texts = ("job_id", "parent_job_id", "job_type", "statement_type", "query")
    jobs = columns(**dict.fromkeys(texts, "STRING"), creation_time="TIMESTAMP")
    jobs += columns(total_bytes_billed="INTEGER", total_slot_ms="INTEGER")
    jobs += [records("labels", "key", "value"), records("referenced_tables", "table_id")]
    sent = []
    warehouse = SimpleNamespace(dialect="bigquery", rows=lambda sql: sent.append(sql) or [])
    history = Jobs(warehouse, SpendSettings(billing=billing), "Europe/Paris", "EU")
    history.read(None, NOW)
    history.readers([GRAPH[OLD]], TODAY)
    assert len(sent) >= 2
    for sql in sent:
        Judge().analyse(sql, {"region-eu.INFORMATION_SCHEMA.JOBS": jobs}.get)


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("select absent from raw.orders", "Unrecognized name"),
        ("select 1 from raw.orders where ordered_at < _loaded_at", "No matching signature"),
        ("select count(distinct (order_id, status)) from raw.orders", "DISTINCT"),
        ("select count(*) filter (where amount > 0) from raw.orders", "Syntax error"),
        ("select cast(amount as double) from raw.orders", "Type not found"),
        ("delete from marts.sales", "WHERE"),
    ],
)
def test_zetasql_rejects_what_duckdb_would_run(sql, words):
    with pytest.raises(RejectedError, match=words):
        Judge().analyse(sql, stored().get)
