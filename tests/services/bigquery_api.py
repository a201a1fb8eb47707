"""A double of BigQuery's REST API, version 2: jobs, tables, datasets and sessions."""

import re
import secrets
import threading
import time
from dataclasses import dataclass, field
from http.server import ThreadingHTTPServer
from urllib.parse import unquote

from services.bigquery_engine import INGESTED, SUFFIX, Engine, Refusal, Result, cell
from services.bigquery_http import READER, Handler

PAGE = 1000
_LABEL = re.compile(r"[a-z0-9_-]{0,63}")
DEFAULT_ACCESS = [
    {"role": "OWNER", "specialGroup": "projectOwners"},
    {"role": "WRITER", "specialGroup": "projectWriters"},
    {"role": "READER", "specialGroup": "projectReaders"},
]
_NAMED = r"/projects/([^/]+)/datasets/([^/]+)"


@dataclass
class Job:
    resource: dict
    user: str
    cursor: object
    result: Result = field(default_factory=lambda: Result("SELECT"))
    error: Refusal | None = None
    stopped_by: str = ""
    done: threading.Event = field(default_factory=threading.Event)

    @property
    def config(self):
        return self.resource["configuration"]

    @property
    def sql(self):
        return self.config["query"]["query"]

    @property
    def bytes(self):
        return sum(scan.bytes for scan in self.result.scans)

    def stop(self, why="Job timed out"):
        """An interrupt is lost unless DuckDB is at work just then."""
        self.stopped_by = why
        while not self.done.wait(0.02):
            self.cursor.interrupt()

    def shown(self):
        status = {"state": "DONE" if self.done.is_set() else "RUNNING"}
        if self.error:
            error = {"reason": self.error.reason, "message": self.error.message}
            status |= {"errorResult": error, "errors": [error]}
        query = {"statementType": self.result.kind, "schema": {"fields": self.result.fields}}
        query |= {"totalBytesProcessed": str(self.bytes), "totalBytesBilled": str(self.bytes)}
        statistics = self.resource["statistics"] | {"query": query}
        return self.resource | {"status": status, "statistics": statistics, "user_email": self.user}


class BigQuery:
    """`trouble` holds reasons to refuse the next requests with, and `failures` the next jobs'."""

    def __init__(self):
        self.engine = Engine()
        self.jobs, self.dry_runs, self.trouble, self.failures = {}, [], [], []
        self.sessions, self.transactions = {}, set()
        self.locations = {}  # of datasets and sessions; one that is not here is in every location
        self.access = {}  # of the datasets that lack the default list
        self.sizes = {}  # bytes that a table is said to have
        self.streamed = set()  # the tables and shards that have a streaming buffer
        self.answers_after = 0.5  # seconds; a job that ends sooner is never seen running
        self.honours_timeout = True  # the reference promises only an attempt
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.http.bigquery = self
        self.url = f"http://127.0.0.1:{self.http.server_port}"

    def answer(self, method, path, user, query, body):
        if self.trouble:
            raise Refusal(self.trouble.pop(0), "Exceeded rate limits, or worse")
        for verb, pattern, route in (
            ("POST", r"/projects/([^/]+)/jobs", self._insert),
            ("GET", r"/projects/([^/]+)/jobs", self._list),
            ("GET", r"/projects/[^/]+/jobs/([^/]+)", lambda id, **_: self._job(id).shown()),
            ("POST", r"/projects/[^/]+/jobs/([^/]+)/cancel", self._cancel),
            ("GET", r"/projects/[^/]+/queries/([^/]+)", self._results),
            ("GET", r"/projects/([^/]+)/datasets", self._datasets),
            ("GET", _NAMED, self._dataset),
            ("GET", _NAMED + "/tables", self._tables),
            ("GET", _NAMED + "/routines", lambda *_, **__: {}),  # or dbt sees no tables either
            ("GET", _NAMED + "/tables/([^/]+)", self._table),
            ("GET", _NAMED + "/tables/([^/]+)/rowAccessPolicies", self._row_policies),
            ("PATCH", _NAMED + "/tables/([^/]+)", self._table),
            ("DELETE", _NAMED + "/tables/([^/]+)", self._drop),
            ("POST", _NAMED + "/tables/([^/]+):testIamPermissions", self._permissions),
        ):
            if verb == method and (match := re.fullmatch("/bigquery/v2" + pattern, path)):
                return route(*map(unquote, match.groups()), user=user, query=query, body=body)
        raise Refusal("notFound", f"Not found: {method} {path}")

    def _insert(self, project, user, body, **_):
        config, reference = body["configuration"], body["jobReference"]
        if not all(_LABEL.fullmatch(t) for pair in config.get("labels", {}).items() for t in pair):
            raise Refusal("invalid", "A label has invalid characters.")
        if config["query"].get("useLegacySql", True):
            raise Refusal("invalidQuery", "Invalid table name")
        if reference.get("jobId") in self.jobs:
            raise Refusal("duplicate", f"Already Exists: Job {reference['jobId']}")
        statistics = {"creationTime": _now()}
        given = {p["key"]: p["value"] for p in config["query"].get("connectionProperties", ())}
        session = given.get("session_id")
        self._locate(reference, config["query"]["query"], session)
        if config["query"].get("createSession"):
            self.sessions[session := secrets.token_hex(8)] = self.engine.duck.cursor()
            self.locations[session] = reference["location"]
        if session:
            if session not in self.sessions:
                raise Refusal("invalid", f"Session {session} has expired")
            statistics["sessionInfo"] = {"sessionId": session}
        cursor = self.sessions.get(session) or self.engine.duck.cursor()
        job = Job(body | {"statistics": statistics}, user, cursor)
        if config.get("dryRun"):
            self.dry_runs.append(job)
            job.result = self.engine.run(cursor, job.sql, user, True, user != READER)
            job.done.set()
        else:
            self.jobs[reference["jobId"]] = job
            threading.Thread(target=self._work, args=(job, session), daemon=True).start()
            job.done.wait(self.answers_after)
        return job.shown()

    def _locate(self, reference, sql, session):
        """A job runs where it is told to, or in its session, or near its datasets, or in the US."""
        named = [session, *re.findall(r"`\.`(\w+)`", sql)]
        places = [self.locations[one] for one in named if one in self.locations]
        place = reference["location"] = reference.get("location") or next(iter(places), "US")
        if set(places) - {place}:
            raise Refusal("notFound", f"Not found: Dataset was not found in location {place}")
        if sql.startswith("CREATE SCHEMA"):
            self.locations[named[-1]] = place

    def _work(self, job, session):
        timer = threading.Timer(int(job.config.get("jobTimeoutMs", 10**8)) / 1000, job.stop)
        if self.honours_timeout:
            timer.start()
        try:
            self._run(job, session)
        except Refusal as error:
            if job.stopped_by:
                error.message += f": {job.stopped_by}"
            job.error = error
        except Exception as error:
            job.error = Refusal("invalidQuery", f"The double failed: {error!r}")
        finally:
            timer.cancel()
            job.done.set()

    def _run(self, job, session):
        asked = job.config["query"]
        if self.failures:
            raise Refusal(*self.failures.pop(0))
        if "BQ.ABORT_SESSION" in job.sql:
            self.transactions.discard(session)
            self.sessions.pop(session).close()
            return
        rights = (job.user != READER, session in self.transactions)
        most = asked.get("maximumBytesBilled")
        job.result = self.engine.run(job.cursor, job.sql, job.user, False, *rights, most)
        if job.result.kind == "BEGIN_TRANSACTION":
            self.transactions.add(session)
        elif job.result.kind in ("COMMIT", "ROLLBACK"):
            self.transactions.discard(session)
        parts = [part.name for part in job.result.target.parts] if job.result.target else []
        parts = parts if len(parts) == 3 else ["_", "_anonymous", "result"]
        asked["destinationTable"] = _reference(*parts)

    def _job(self, id):
        if id not in self.jobs:
            raise Refusal("notFound", f"Not found: Job {id}")
        return self.jobs[id]

    def _list(self, project, user, query, **_):
        own = [j for j in list(self.jobs.values()) if j.user == user or query.get("allUsers")]
        states = query.get("stateFilter", "done,running").upper()
        return {"jobs": [j.shown() for j in own if j.shown()["status"]["state"] in states]}

    def _cancel(self, id, **_):
        self._job(id).stop("User requested cancellation")
        return {"job": self.jobs[id].shown()}

    def _results(self, id, query, **_):
        job = self._job(id)
        answer = {"jobReference": job.resource["jobReference"]}
        if not job.done.wait(min(int(query.get("timeoutMs", 10_000)), 10_000) / 1000):
            return answer | {"jobComplete": False}
        if job.error:
            raise job.error
        rows, first = job.result.rows, int(query.get("pageToken") or query.get("startIndex", 0))
        stop = first + min(int(query.get("maxResults", PAGE)), PAGE)
        return answer | {
            "jobComplete": True,
            "schema": {"fields": job.result.fields},
            "totalRows": str(len(rows)),
            "totalBytesProcessed": str(job.bytes),
            "rows": [{"f": [cell(value) for value in row]} for row in rows[first:stop]],
            **({"pageToken": str(stop)} if stop < len(rows) else {}),
        }

    def _datasets(self, project, **_):
        sql = "select schema_name from duckdb_schemas() where database_name = ? and not internal"
        names = [name for (name,) in self.engine.sql(sql, project)]
        return {"datasets": [_dataset(project, name) for name in sorted(names)]}

    def _dataset(self, project, name, **_):
        if _dataset(project, name) not in self._datasets(project)["datasets"]:
            raise Refusal("notFound", f"Not found: Dataset {project}:{name}")
        location, access = self.locations.get(name, "US"), self.access.get(name, DEFAULT_ACCESS)
        return _dataset(project, name) | {"location": location, "access": access}

    def _row_policies(self, project, dataset, name, **_):
        has = f"{project}.{dataset}.{name}" in self.engine.row_policies
        return {"rowAccessPolicies": [{"filterPredicate": "id > 0"}]} if has else {}

    def _tables(self, project, dataset, **_):
        return {
            "tables": [
                {"tableReference": _reference(project, dataset, name), "type": type}
                | {"creationTime": "1"}
                for name, (type, _) in self._stored(project, dataset).items()
                if not name.endswith("*")
            ]
        }

    def _stored(self, project, dataset):
        """The type of each table and shard, and the table that has its rows."""
        self._dataset(project, dataset)
        sql = """select table_name, replace(table_type, 'BASE ', '') from information_schema.tables
            where table_catalog = ? and table_schema = ? order by 1"""
        found = {name: (type, name) for name, type in self.engine.sql(sql, project, dataset)}
        for name in [name for name in found if name.endswith("*")]:
            shards = self.engine.stored(f"{project}.{dataset}.{name}", SUFFIX)
            found |= {name[:-1] + suffix: ("TABLE", name) for suffix in shards}
        return found

    def _table(self, project, dataset, name, **_):
        reference, id = _reference(project, dataset, name), f"{project}.{dataset}.{name}"
        if dataset == "_anonymous":
            return {"tableReference": reference, "numRows": "0"}
        type, holder = self._stored(project, dataset).get(name, (None, None))  # names keep case
        if type is None:
            raise Refusal("notFound", f"Not found: Table {project}:{dataset}.{name}")
        table = {"tableReference": reference, "type": type}
        if id in self.streamed:
            table["streamingBuffer"] = {"estimatedRows": "1", "oldestEntryTime": _now()}
        if table["type"] == "VIEW":
            table["view"] = {"query": self.engine.views.get(id, ""), "useLegacySql": False}
        if (column := self.engine.partitions.get(id, SUFFIX)) != SUFFIX:
            table["timePartitioning"] = {"type": "HOUR" if id in self.engine.hourly else "DAY"} | (
                {} if column == INGESTED else {"field": column}
            )
            table["requirePartitionFilter"] = id in self.engine.need_filter
        table["schema"] = {"fields": self.engine.schema(project, dataset, holder)}
        for one in table["schema"]["fields"]:
            if one["name"] == self.engine.policy_tags.get(id):
                one["policyTags"] = {"names": ["projects/p/locations/us/taxonomies/1/policyTags/2"]}
        stored = self.engine.stored(id) if (type, holder) == ("TABLE", name) else {}
        count, size, modified = stored.get(None, (0, 0, None))
        modified = modified and not name.endswith("*") and str(int(modified.timestamp() * 1000))
        table["lastModifiedTime"] = modified or _now()
        return table | {"numRows": str(count), "numBytes": str(self.sizes.get(id, size))}

    def _drop(self, project, dataset, name, user, **_):
        type = self._table(project, dataset, name)["type"]
        with self.engine.duck.cursor() as cursor:
            sql = f"drop {type} `{project}`.`{dataset}`.`{name}`"
            self.engine.run(cursor, sql, user, may_write=user != READER)
        return {}

    def _permissions(self, project, dataset, name, user, body, **_):
        reading = ("bigquery.tables.get", "bigquery.tables.getData")
        return {"permissions": [p for p in body["permissions"] if user != READER or p in reading]}


def _now():
    return str(int(time.time() * 1000))


def _reference(project, dataset, table):
    return {"projectId": project, "datasetId": dataset, "tableId": table}


def _dataset(project, name):
    return {"datasetReference": {"projectId": project, "datasetId": name}}
