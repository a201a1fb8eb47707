"""fakesnow's server, with what it lacks: signing in, roles, time-outs, EXPLAIN, and names that
keep their case. It runs in fakesnow's own environment, on the port that it is given.
"""

import gzip
import json
import logging
import re
import sys
import threading
import time
import uuid
from base64 import b64encode
from importlib import import_module

import duck_scans
import duckdb
import uvicorn
from fakesnow import transforms
from fakesnow.arrow import to_ipc, to_sf
from fakesnow.dialect import parse
from fakesnow.rowtype import describe_as_rowtype
from snowflake.connector.errors import ProgrammingError
from snowflake_sql import require_known_names, translated
from sqlglot import exp
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse
from starlette.routing import Route

SECRETS = {"PASSWORD": "pa55-w0rd", "TOKEN": "acce55-t0ken"}
SUCCESS = (["status"], [("Statement executed successfully.",)])
GRANTS = {
    "PUBLIC": [
        ("USAGE", "DATABASE_ROLE", "ALERT_VIEWER"),
        ("USAGE", "DATABASE_ROLE", "SNOWFLAKE.CORTEX_USER"),
        ("USAGE", "ROLE", "SNOWFLAKE_LEARNING_ROLE"),
    ],
    "SNOWFLAKE_LEARNING_ROLE": [("CREATE SCHEMA", "DATABASE", "SNOWFLAKE_LEARNING_DB")],
    "REFRESHER": [("USAGE", "DATABASE_ROLE", "SHOP.MARTS")],
    "SHOP.MARTS": [("OWNERSHIP", "DYNAMIC_TABLE", "SHOP.MARTS.SALES")],
    "READER": [("USAGE", "DATABASE", "SHOP"), ("SELECT", "TABLE", "SHOP.RAW.ORDERS")],
    "OWNER": [("OWNERSHIP", "DATABASE", "SHOP")],
    "WRITER": [("USAGE", "ROLE", "READER"), ("USAGE", "ROLE", "OWNER")],
}
OWN_GRANTS = {"loader": [("USAGE", "ROLE", "READER"), ("INSERT", "TABLE", "SHOP.RAW.ORDERS")]}
server = import_module("fakesnow.server")  # a function of that name hides it
logins, history, partitions, begun = {}, [], {}, set()
trouble = []  # errors to answer the next statements with
governance = {}  # future grants and policies, as the tests set them
duck = server.shared_fs.duck_conn


def refusal(number, state, message):
    code = f"{number:06}"
    data = {"errorCode": code, "sqlState": state}
    return JSONResponse({"data": data, "code": code, "message": message, "success": False})


async def sent(request):
    body = await request.body()
    return json.loads(gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body)


async def login(request):
    """The user BOTH has a secondary role, and LOADER a privilege of its own."""
    data = (await sent(request))["data"]
    by_key = data.get("AUTHENTICATOR") == "SNOWFLAKE_JWT" and data["TOKEN"].count(".") == 2
    if not (by_key or any(data.get(key) == value for key, value in SECRETS.items())):
        return refusal(390100, "08004", "Incorrect username or password was specified.")
    answer = json.loads((await server.login_request(request)).body)
    if data["SESSION_PARAMETERS"].get("CLIENT_REQUEST_MFA_TOKEN") and "PASSWORD" in data:
        answer["data"]["mfaToken"] = "mfa-t0ken"
    logins[answer["data"]["token"]] = {
        "token": data.get("TOKEN"),
        "session": len(logins),
        "role": request.query_params.get("roleName", "writer").upper(),
        "user": data.get("LOGIN_NAME"),
        "secondary": "WRITER" if data.get("LOGIN_NAME") == "both" else "",
        "warehouse": request.query_params.get("warehouse"),
        "settings": data["SESSION_PARAMETERS"],
    }
    return JSONResponse(answer)


async def query(request):
    token, body = server.to_token(request), await sent(request)
    connection, entry = server.to_conn(token), logins[token] | {"sql": body["sqlText"]}
    if trouble:
        return refusal(*trouble.pop(0))
    history.append(entry)
    seconds = entry["settings"].get("STATEMENT_TIMEOUT_IN_SECONDS", 600)
    timer = threading.Timer(seconds + 0.5, stop, [connection, entry])
    timer.start()
    try:
        return await run_in_threadpool(run, connection, entry, body.get("describeOnly"))
    except duckdb.InterruptException:
        if "timed out" in entry:
            return refusal(630, "57014", "Statement reached its statement or warehouse timeout")
        return refusal(604, "57014", "SQL execution canceled")
    except ProgrammingError as error:
        message = re.sub(r"^\d{6} \(\w+\): ", "", error.msg)
        if value := re.search(r"""(?:convert string|format:) ['"](.*)['"](?: to |,)""", message):
            message = f"Numeric value '{value[1]}' is not recognized"
        return refusal(error.errno, error.sqlstate, message)
    except Exception as error:
        return refusal(100000, "22000", f"fakesnow failed: {error!r}")
    finally:
        timer.cancel()
        entry["ended"] = True


def stop(connection, entry):
    """An interrupt is lost unless DuckDB is at work just then."""
    entry["timed out"] = True
    while "ended" not in entry:
        connection._duck_conn.interrupt()
        time.sleep(0.02)


def run(connection, entry, describe):
    sql, raw = entry["sql"], connection._duck_conn
    if found := re.fullmatch(r"show grants(?: to (?:DATABASE )?ROLE (.+))?", sql):
        role = found[1] and found[1].replace('"', "")
        if role and role not in GRANTS:
            raise ProgrammingError(f"Role '{role}' does not exist or not authorized", 2003, "02000")
        grants = GRANTS[role] if role else OWN_GRANTS.get(entry["user"], [])
        rows = [(*grant, "" if role == "PUBLIC" else "SYSADMIN") for grant in grants]
        return answer(raw, ["privilege", "granted_on", "name", "granted_by"], rows)
    if sql.startswith("explain") and "INFORMATION_SCHEMA" in sql.upper():
        raise ProgrammingError(
            "EXPLAIN command has insufficient privilege on object", 3001, "42501"
        )
    if found := re.fullmatch(r"show future grants in (schema|database) .*", sql):
        rows = [("SELECT", "TABLE", role) for role in governance.get(found[1], ())]
        return answer(raw, ["privilege", "grant_on", "grantee_name"], rows)
    if "policy_references(" in sql:
        return answer(raw, ["POLICY_KIND"], [(kind,) for kind in governance.get("tagged", ())])
    if sql.startswith("select get_ddl("):
        return answer(raw, ["DDL"], [(f"create TABLE T (A TEXT {governance.get('ddl', '')});",)])
    if sql == "show locks":
        return answer(raw, ["resource", "transaction"], [])
    if "query_history_by_user" in sql:
        marked = (e for e in history if '"app": "dbt"' in e["sql"] and e is not entry)
        return answer(raw, ["QUERY_ID"], [(uuid.uuid4().hex,) for e in marked if "ended" not in e])
    if re.match(r"GRANT |alter session", sql):
        return answer(raw, *SUCCESS)
    # DuckDB keeps a temporary view in no named database, and dbt drops this one itself.
    sql = re.sub(r"(create or replace\s+)temporary(\s+view)", r"\1\2", sql)
    trees = parse(sql.removeprefix("explain using json "))
    trees = [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]
    if len(trees) != 1:
        message = (
            f"Actual statement count {len(trees)} did not match the desired statement count 1."
        )
        raise ProgrammingError(message, 8, "0A000")
    tree = trees[0]
    writes = isinstance(tree, exp.DML | exp.DDL | exp.Drop | exp.Alter)
    if writes and entry["role"] == "READER" and not entry["secondary"]:
        raise ProgrammingError("SQL access control error:\nInsufficient privileges", 3001, "42501")
    if isinstance(tree, exp.Query | exp.Merge):
        require_known_names(tree, raw)
    tree, cursor = translated(tree, entry), connection.cursor()
    # Snowflake reads what is committed, and DuckDB a snapshot. So that is taken at the first write.
    if isinstance(tree, exp.Transaction):
        begun.add(connection)
        return answer(raw, *SUCCESS)
    if connection in begun and (writes or isinstance(tree, exp.Commit | exp.Rollback)):
        begun.remove(connection)
        raw.execute("begin")
    if not isinstance(tree, exp.Query | exp.Merge):
        if isinstance(tree, exp.DDL | exp.Drop):
            cursor.execute("commit")
        cursor.execute(tree.sql("snowflake"), server=True)
        return encoded(cursor._arrow_table, cursor._describe_last_sql())
    # Of fakesnow's seventy passes, a query needs these. It would split a MERGE into several.
    for step in (
        transforms.upper_case_unquoted_identifiers,
        transforms.current_version,
        transforms.information_schema_fs,
        transforms.timestamp_ntz,
        transforms.float_to_double,
    ):
        tree = tree.transform(step, copy=False)
    try:
        return run_query(raw, tree.sql("duckdb", copy=False), sql.startswith("explain"), describe)
    except (duckdb.BinderException, duckdb.CatalogException) as error:
        raise ProgrammingError(str(error).splitlines()[0], 2003, "42S02") from None
    except duckdb.DataError as error:
        raise ProgrammingError(str(error).splitlines()[0], 100038, "22018") from None


def run_query(raw, sql, explain, describe):
    if explain:
        read = sum(scan.bytes for scan in duck_scans.scans(raw, sql, partitions))
        return answer(raw, ["content"], [(json.dumps({"GlobalStats": {"bytesAssigned": read}}),)])
    if sql.startswith("MERGE"):
        actions = [action for (action,) in raw.execute(f"{sql} returning merge_action").fetchall()]
        sql = f"select {actions.count('INSERT')} as inserted, {actions.count('DELETE')} as deleted"
    rows = raw.sql(sql)
    described = [(n, str(t), *[None] * 4) for n, t in zip(rows.columns, rows.types, strict=True)]
    return encoded(None if describe else rows.to_arrow_table(), described)


def answer(raw, names, rows):
    columns = [f'unnest(?::text[]) as "{name}"' for name in names]
    values = [[row[at] for row in rows] for at in range(len(names))]
    table = raw.execute(f"select {', '.join(columns)}", values).to_arrow_table()
    return encoded(table, [(name, "VARCHAR", *[None] * 4) for name in names])


def encoded(table, described):
    types = describe_as_rowtype(described)
    data = {
        "rowtype": types,
        "total": table.num_rows if table else 0,
        "queryId": str(uuid.uuid4()),
        "queryResultFormat": "arrow",
        "rowsetBase64": b64encode(to_ipc(to_sf(table, types))).decode() if table else "",
        "parameters": [{"name": "TIMEZONE", "value": "Etc/UTC"}],
    }
    return JSONResponse({"data": data, "success": True})


async def abort(request):
    server.to_conn(server.to_token(request))._duck_conn.interrupt()
    return JSONResponse({"success": True})


async def access_token(request):
    if b"refresh_token=refre5h" not in await request.body():
        return JSONResponse({"error": "invalid_grant"}, 400)
    return JSONResponse({"access_token": SECRETS["TOKEN"]})


async def control(request):
    """For the tests: DuckDB's own SQL, which tables are clustered, and what was sent."""
    body = await sent(request)
    partitions.update(body.get("partitions", {}))
    trouble.extend(body.get("trouble", ()))
    if "governance" in body:
        governance.clear()
        governance.update(body["governance"])
    if "sql" in body:
        with duck.cursor() as cursor:
            cursor.execute(body["sql"])
    return JSONResponse(history[body["since"] :] if "since" in body else len(history))


if __name__ == "__main__":
    server.logger.disabled = True
    logging.getLogger("sqlglot").disabled = True
    duck.execute(f"{duck_scans.SETUP}; set threads = 1")
    transforms.regex_replace = lambda node: node  # sqlglot now does it, with more arguments
    server.app.router.routes[:0] = [
        Route("/session/v1/login-request", login, methods=["POST"]),
        Route("/queries/v1/query-request", query, methods=["POST"]),
        Route("/queries/v1/abort-request", abort, methods=["POST"]),
        Route("/oauth/token-request", access_token, methods=["POST"]),
        Route("/control", control, methods=["POST"]),
    ]
    uvicorn.run(server.app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
