"""Databricks' Statement Execution API as its reference describes it, in front of a real Spark.

Spark here has no Delta. So the double calls Parquet tables Delta, answers DESCRIBE HISTORY from
`history`, and carries out a MERGE, once Spark has analysed it, by writing the table anew.
"""

import json
import re
import secrets
import threading
from datetime import datetime
from urllib.parse import parse_qs

import sqlglot
from pyhive import exc
from sqlglot import exp
from stack.double import SECRET, Double, basic

WAREHOUSE = "0123abcd"
CHUNK = 25
_TYPES = {"NULL": "VOID", "VARCHAR": "STRING"}
_HISTORY = {
    "version": "BIGINT",
    "timestamp": "TIMESTAMP",
    "operation": "STRING",
    "operationParameters": "MAP<STRING, STRING>",
    "operationMetrics": "MAP<STRING, STRING>",
}


class Statement:
    def __init__(self):
        self.id, self.status = secrets.token_hex(8), {"state": "PENDING"}
        self.ended, self.cancelled = threading.Event(), threading.Event()
        self.columns, self.rows = [], []


class Databricks(Double):
    routes = {
        "POST /oidc/v1/token": "token",
        "GET /.well-known/databricks-config": "host_metadata",
        "GET /oidc/.well-known/oauth-authorization-server": "oauth_endpoints",
        "GET /aad/auth": "entra_page",
        "POST /our-tenant/oauth2/token": "entra_token",  # Microsoft's, in truth
        "POST /api/2.0/sql/statements": "execute",
        "GET /api/2.0/sql/statements/*": "get",
        "POST /api/2.0/sql/statements/*/cancel": "cancel",
        "GET /api/2.0/sql/statements/*/result/chunks/*": "chunk",
        "GET /api/2.1/unity-catalog/effective-permissions/schema/*": "permissions",
    }

    def __init__(self, session):
        super().__init__()
        self.session, self.turn = session, threading.Lock()
        self.statements, self.history = {}, {}
        self.tokens, self.lifetime = {SECRET}, 3600
        self.scripted = []  # answers for the next requests; None lets one through
        self.lost_cancels = 0

    def refusal(self, request):
        if self.scripted and (answer := self.scripted.pop(0)):
            return answer
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if request.path.startswith("/api/") and token not in self.tokens:
            return 403, {"error_code": "PERMISSION_DENIED", "message": f"Invalid token {token}"}
        return None

    def token(self, request):
        form = parse_qs(request.content.decode())
        if form.get("code") == ["agreed"]:  # by a person, in a browser
            return 200, self._issued() | {"refresh_token": "again"}
        if request.headers["Authorization"] != basic("robot", SECRET):
            return 401, {"error": "invalid_client"}
        assert form == {"grant_type": ["client_credentials"], "scope": ["all-apis"]}
        return 200, self._issued()

    def host_metadata(self, request):
        return 200, {"oidc_endpoint": f"{self.url}/oidc", "workspace_id": "7"}

    def oauth_endpoints(self, request):
        ends = {"authorization_endpoint": "authorize", "token_endpoint": "token"}
        return 200, {name: f"{self.url}/oidc/v1/{end}" for name, end in ends.items()}

    def entra_page(self, request):
        return 302, None, {"Location": "https://entra.invalid/our-tenant/oauth2/authorize?a=b"}

    def entra_token(self, request):
        form = {key: value for key, [value] in parse_qs(request.content.decode()).items()}
        assert form["resource"] == "2ff814a6-3304-4ab8-85cb-cd0e6f879c1d"
        if (form["client_id"], form["client_secret"]) != ("entra-robot", SECRET):
            return 401, {"error": "invalid_client", "error_description": "AADSTS7000215: Wrong."}
        return 200, self._issued() | {"expires_in": "3599"}

    def _issued(self):
        self.tokens.add(token := secrets.token_hex(12))
        return {"access_token": token, "token_type": "Bearer", "expires_in": self.lifetime}

    def permissions(self, request, schema):
        if not request.param("page_token"):  # a page may be empty and still not be the last
            return 200, {"next_page_token": "2"}
        rights = [{"privilege": name} for name in ("SELECT", "MODIFY")]
        return 200, {"privilege_assignments": [{"principal": "etl", "privileges": rights}]}

    def execute(self, request):
        body = request.json
        wait = int(body.get("wait_timeout", "10s").removesuffix("s"))
        assert wait == 0 or 5 <= wait <= 50
        if body["warehouse_id"] != WAREHOUSE:
            return 404, {"error_code": "NOT_FOUND", "message": "The warehouse was not found."}
        statement = Statement()
        self.statements[statement.id] = statement
        threading.Thread(target=self._work, args=(statement, body["statement"])).start()
        statement.ended.wait(wait)
        return self.get(request, statement.id)

    def get(self, request, id):
        statement = self.statements[id]
        answer = {"statement_id": id, "status": statement.status}
        if answer["status"]["state"] == "SUCCEEDED":
            columns = [{"name": name, "type_text": type} for name, type in statement.columns]
            answer["manifest"] = {
                "schema": {"column_count": len(columns), "columns": columns},
                "total_row_count": len(statement.rows),
                "truncated": False,
            }
            answer["result"] = self.chunk(request, id, 0)[1] if statement.rows else {}
        return 200, answer

    def chunk(self, request, id, index):
        index, rows = int(index), self.statements[id].rows
        chunk = {"chunk_index": index, "data_array": rows[index * CHUNK : (index + 1) * CHUNK]}
        more = len(rows) > (index + 1) * CHUNK
        return 200, chunk | ({"next_chunk_index": index + 1} if more else {})

    def cancel(self, request, id):
        if self.lost_cancels:
            self.lost_cancels -= 1
        else:
            self.statements[id].cancelled.set()
        return 200, {}

    def _work(self, statement, sql):
        statement.status = {"state": "RUNNING"}
        try:
            with self.turn, self.session.cursor() as cursor:
                statement.columns, rows = self._run(cursor, statement, sql)
            types = [type for _, type in statement.columns]
            statement.rows = [[*map(_text, row, types)] for row in rows]
            statement.status = {
                "state": "CANCELED" if statement.cancelled.is_set() else "SUCCEEDED"
            }
        except exc.OperationalError as error:
            said = (
                error.args[0]
                if isinstance(error.args[0], str)
                else error.args[0].status.errorMessage
            )
            failure = {
                "error_code": "BAD_REQUEST",
                "message": said[said.rfind("Exception: ") + 11 :],
            }
            statement.status = {"state": "FAILED", "error": failure}
        finally:
            statement.ended.set()

    def _run(self, cursor, statement, sql):
        if found := re.search(r"describe history .*`(\w+)` limit", sql):
            return [*_HISTORY.items()], self.history.get(found[1], [])
        if "MERGE INTO" in sql:
            _merge(cursor, sql)
            return [("num_affected_rows", "BIGINT")], []
        cursor.execute(sql, async_=True)
        while (status := cursor.poll()).operationState in (0, 1, 7):
            if statement.cancelled.wait(0.01):
                cursor.cancel()
                return [], []
        if status.errorMessage:
            raise exc.OperationalError(status.errorMessage)
        names = [(name, type.removesuffix("_TYPE")) for name, type, *_ in cursor.description]
        columns, rows = [(name, _TYPES.get(type, type)) for name, type in names], cursor.fetchall()
        if any(type == "TIMESTAMP" for _, type in columns):  # Thrift has one name for both kinds
            cursor.execute(f"describe query {sql}")
            columns = [(name, type.upper()) for name, type, _ in cursor.fetchall()]
        return columns, [("Provider", "delta", "") if r[0] == "Provider" else r for r in rows]


def _merge(cursor, sql):
    try:
        cursor.execute(sql)
    except exc.OperationalError as error:
        if "does not support MERGE" not in error.args[0].status.errorMessage:
            raise
    merge = sqlglot.parse_one(sql, dialect="databricks")
    deletes, inserts = merge.args["whens"].expressions
    assert deletes.args["matched"] and deletes.args["then"].name == "DELETE"
    new = inserts.args["then"]
    parts = (merge.this, merge.args["using"], merge.args["on"], inserts.args["condition"])
    table, source, on, wanted = (part.sql("spark") for part in parts)
    names, values = (exp.select(*p.expressions).sql("spark") for p in (new.this, new.expression))
    stage = f"default.stage_{secrets.token_hex(4)}"
    for step in (
        f"create table {stage} as select * from {table} anti join {source} on {on}",
        f"insert into {stage} ({names.removeprefix('SELECT ')}) "
        f"{values} from {source} anti join {table} on {on} where {wanted}",
        f"insert overwrite {table} select * from {stage}",
    ):
        cursor.execute(step)


def _text(value, type):
    if isinstance(value, datetime):
        return value.isoformat() + ("Z" if type == "TIMESTAMP" else "")
    if isinstance(value, bool | dict):
        return json.dumps(value)
    return None if value is None else str(value)
