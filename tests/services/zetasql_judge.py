"""ZetaSQL, the analyzer of BigQuery's dialect, as a judge of names, types and syntax.

It is held to the features that BigQuery's reference describes. It does not know BigQuery's limits,
such as which joins and subqueries it can plan.
"""

import ctypes
import threading
from functools import cache
from tempfile import NamedTemporaryFile
from unittest.mock import patch

import sqlglot
import wasmtime
from google.protobuf.empty_pb2 import Empty
from services.install import HOME
from sqlglot.tokenizer_core import TokenType
from zetasql.core import ServerError, WasmClient
from zetasql.wasi import get_wasm_path
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as service
from zetasql.wasi._pb2.zetasql.proto import options_pb2, simple_catalog_pb2
from zetasql.wasi._pb2.zetasql.public import type_pb2

# Grouping by structs and arrays is left out, since it would also allow them in COUNT(DISTINCT).
_FEATURES = """
    ADDITIONAL_STRING_FUNCTIONS ALIASES_FOR_STRING_AND_DATE_FUNCTIONS ALLOW_DASHES_IN_TABLE_NAME
    ALLOW_REGEXP_EXTRACT_OPTIONALS ALTER_TABLE_RENAME_COLUMN ANALYTIC_FUNCTIONS BARE_ARRAY_ACCESS
    BIGNUMERIC_TYPE CIVIL_TIME CONCAT_MIXED_TYPES CREATE_TABLE_CLUSTER_BY CREATE_TABLE_PARTITION_BY
    DATE_ARITHMETICS DATE_TIME_CONSTRUCTORS DECIMAL_ALIAS DML_UPDATE_WITH_JOIN
    EXTENDED_DATE_TIME_SIGNATURES FORMAT_IN_CAST FOR_SYSTEM_TIME_AS_OF GEOGRAPHY GROUPING_BUILTIN
    GROUPING_SETS GROUP_BY_ALL GROUP_BY_ROLLUP INTERVAL_TYPE
    IS_DISTINCT JSON_ARRAY_FUNCTIONS JSON_TYPE JSON_VALUE_EXTRACTION_FUNCTIONS LIMIT_IN_AGGREGATE
    NAMED_ARGUMENTS NULLS_FIRST_LAST_IN_ORDER_BY NULL_HANDLING_MODIFIER_IN_AGGREGATE
    NULL_HANDLING_MODIFIER_IN_ANALYTIC NUMERIC_TYPE OMIT_INSERT_COLUMN_LIST ORDER_BY_IN_AGGREGATE
    PARAMETERIZED_TYPES PIVOT QUALIFY SAFE_FUNCTION_CALL SELECT_STAR_EXCEPT_REPLACE TABLESAMPLE
    UNPIVOT WEEK_WITH_WEEKDAY WITH_ON_SUBQUERY WITH_RECURSIVE
"""
_STATEMENTS = """
    QUERY INSERT UPDATE DELETE MERGE TRUNCATE CREATE_TABLE CREATE_TABLE_AS_SELECT CREATE_VIEW
    CREATE_SCHEMA DROP ALTER_TABLE BEGIN COMMIT ROLLBACK
"""
_LANGUAGE = options_pb2.LanguageOptionsProto(
    product_mode="PRODUCT_EXTERNAL",
    enabled_language_features=[f"FEATURE_{name}" for name in _FEATURES.split()],
    supported_statement_kinds=[f"RESOLVED_{name}_STMT" for name in _STATEMENTS.split()],
    reserved_keywords=["QUALIFY"],
)
_KINDS = {"INTEGER": "INT64", "FLOAT": "DOUBLE", "BOOLEAN": "BOOL"}


class RejectedError(Exception):
    pass


def column(field, is_pseudo=False):
    """From a field as the REST API gives it."""
    return {
        "name": field["name"],
        "type": _type(field),
        "is_pseudo_column": is_pseudo,
        "is_writable_column": True,
    }


def columns(**types):
    return [column({"name": name, "type": type}) for name, type in types.items()]


def _type(field):
    if field.get("mode") == "REPEATED":
        element = {"element_type": _type(field | {"mode": None})}
        return type_pb2.TypeProto(type_kind="TYPE_ARRAY", array_type=element)
    if field["type"] == "RECORD":
        inner = [{"field_name": one["name"], "field_type": _type(one)} for one in field["fields"]]
        return type_pb2.TypeProto(type_kind="TYPE_STRUCT", struct_type={"field": inner})
    return type_pb2.TypeProto(type_kind=f"TYPE_{_KINDS.get(field['type'], field['type'])}")


def statements(script):
    start, has_words = 0, False
    for token in sqlglot.tokenize(f"{script}\n;", read="bigquery"):
        if token.token_type is TokenType.SEMICOLON:
            if has_words:
                yield script[start : token.start]
            start = token.end + 1
        has_words = token.token_type is not TokenType.SEMICOLON


def _with_paths_split(sql):
    """BigQuery reads `a.b.c` as three names, and so calls the table c. ZetaSQL sees one."""
    for token in reversed(sqlglot.tokenize(sql, read="bigquery")):
        if token.token_type is TokenType.IDENTIFIER and "." in token.text:
            sql = f"{sql[: token.start]}`{token.text.replace('.', '`.`')}`{sql[token.end + 1 :]}"
    return sql


class _Client(WasmClient):
    """The package copies a byte at a time."""

    def write_bytes(self, ptr, data):
        ctypes.memmove(self._address(ptr), data, len(data))

    def read_bytes(self, ptr, size):
        return ctypes.string_at(self._address(ptr), size)

    def _address(self, ptr):
        return ctypes.addressof(self.memory.data_ptr().contents) + ptr


@cache
def _client():
    """ZetaSQL comes as WebAssembly, which is compiled once and kept with the servers."""
    HOME.mkdir(parents=True, exist_ok=True)
    quick = wasmtime.Config()
    quick.cranelift_opt_level = "none"
    with NamedTemporaryFile("w", suffix=".toml") as settings:
        print(f"[cache]\ndirectory = '{HOME.absolute() / 'zetasql'}'", file=settings, flush=True)
        quick.cache = settings.name
    with patch("zetasql.core.wasm_client.Config", lambda: quick):
        return _Client(str(get_wasm_path()))


class Judge:
    _turn = threading.Lock()

    def __init__(self):
        self._tables, self._catalog = {}, None

    def analyse(self, sql, lookup, answer=Empty):
        """`lookup` gives the columns of a dotted name, or None.

        The answer is read only on request, since protobuf refuses one that is deeply nested.
        """
        sql = _with_paths_split(sql)
        with self._turn:
            asked = service.ExtractTableNamesFromStatementRequest(
                sql_statement=sql, options=_LANGUAGE
            )
            named = _call("ExtractTableNamesFromStatement", asked).table_name
            paths = [tuple(name.table_name_segment) for name in named]
            tables = {path: lookup(".".join(path)) for path in paths}
            if not self._catalog or any(self._tables.get(p) != tables[p] for p in paths):
                self._register(self._tables | tables)
            asked = service.AnalyzeRequest(
                sql_statement=sql,
                registered_catalog_id=self._catalog.registered_id,
                options={"language_options": _LANGUAGE, "default_timezone": "UTC"},
            )
            return _call("Analyze", asked, answer)

    def created(self, sql, lookup):
        """The table that a CREATE TABLE AS makes, with its columns."""
        made = self.analyse(sql, lookup, service.AnalyzeResponse).resolved_statement
        made = made.resolved_create_statement_node.resolved_create_table_stmt_base_node
        made = made.resolved_create_table_as_select_stmt_node
        typed = [{"name": one.name, "type": one.column.type} for one in made.output_column_list]
        return {".".join(made.parent.parent.name_path): typed}

    def _register(self, tables):
        """Anew only when a table has changed, since each catalog loads every function."""
        root = simple_catalog_pb2.SimpleCatalogProto(
            builtin_function_options={"language_options": _LANGUAGE}
        )
        places = {(): root}
        for path, found in tables.items():
            for depth in range(1, len(path)):
                if path[:depth] not in places:
                    above = places[path[: depth - 1]]
                    places[path[:depth]] = above.catalog.add(name=path[depth - 1])
            if found:
                places[path[:-1]].table.add(name=path[-1], column=found)
        if self._catalog:
            asked = service.UnregisterRequest(registered_id=self._catalog.registered_id)
            _client().call_grpc_func("ZetaSqlLocalService_UnregisterCatalog", asked)
        self._tables, self._catalog = {}, None
        asked = service.RegisterCatalogRequest(simple_catalog=root)
        self._catalog = _call("RegisterCatalog", asked, service.RegisterResponse)
        self._tables = tables


def _call(method, request, answer=None):
    answer = answer or getattr(service, f"{method}Response")
    try:
        return _client().call_grpc_func(f"ZetaSqlLocalService_{method}", request, answer)
    except ServerError as error:
        raise RejectedError(str(error)) from None
