"""Sends each kind of event with the real client, through the transport given as JSON."""

import json
import sys
from datetime import UTC, datetime
from uuid import uuid4

from openlineage.client import OpenLineageClient
from openlineage.client import event_v2 as new
from openlineage.client import facet_v2 as facets
from openlineage.client import run as old

client = OpenLineageClient(config={"transport": json.loads(sys.argv[1])})
now = datetime.now(UTC)
time, sales = now.isoformat(), ("duckdb://local", "warehouse.shop.sales")

run = new.Run(
    str(uuid4()),
    {"nominalTime": facets.nominal_time_run.NominalTimeRunFacet("0001-01-01T00:00:00")},
)
job = new.Job("etl", "run", {"sql": facets.sql_job.SQLJobFacet("select 1" + " " * 3_000_000)})
data = {"inputs": [new.InputDataset(*sales)], "outputs": [new.OutputDataset("s3://lake", "")]}
odd = new.Job("etl", "two\nlines é")
link = facets.symlinks_dataset.Identifier("hive://metastore", "raw.events", "TABLE")
linked = {"symlinks": facets.symlinks_dataset.SymlinksDatasetFacet([link])}
for event in (
    new.RunEvent(eventTime=time, eventType=new.RunState.START, run=run, job=job, **data),
    new.RunEvent(eventTime=time, eventType=new.RunState.FAIL, run=run, job=job),
    new.RunEvent(eventTime=time, eventType=new.RunState.OTHER, run=new.Run(uuid4().hex), job=odd),
    new.JobEvent(eventTime=time, job=new.Job("etl", "job"), **data),
    new.DatasetEvent(eventTime=time, dataset=new.StaticDataset("s3://lake", "raw", facets=linked)),
    old.RunEvent(old.RunState.COMPLETE, time, old.Run(str(uuid4())), old.Job("old", "run"), ""),
    old.JobEvent(str(now.date()), "", "", old.Job("old", "job"), [old.Dataset(*sales)]),
    old.DatasetEvent(time, "", "", old.Dataset("old", "dataset")),
):
    client.emit(event)
client.close()
