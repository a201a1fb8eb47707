"""A few functions that give the same on every engine, so that checksums compare across them."""

from functools import cache
from typing import Literal

import sqlglot
from sqlglot import exp

from trueup.core.errors import InputError
from trueup.sql.build import Node

Function = Literal["hash", "sum", "micros", "zoned micros", "hex", "json"]

# `hash` is the first 60 bits of a text's MD5, and `sum` adds those without overflow.
# `micros` counts from 1970, and reads a time that has no zone as UTC.
_CONV = "cast(conv(substr(md5(v), 1, 15), 16, 10) as {})"
_SPARK: dict[Function, str] = {
    "hash": _CONV.format("bigint"),
    "sum": "sum(cast(v as decimal(38, 0)))",
    "micros": "unix_micros(cast(concat(cast(v as string), 'Z') as timestamp))",
    "zoned micros": "unix_micros(v)",
    "hex": "lower(hex(v))",
    "json": "to_json(v)",
}
_FINITE = (
    "case when isfinite(v) then {} when v > '1970-01-01' then {} when v is not null then -{} end"
)
_DUCKDB_TIME = _FINITE.format("epoch_us(v)", 2**62, 2**62)
_POSTGRES_TIME = _FINITE.format("cast(extract(epoch from v) * 1000000 as bigint)", 2**62, 2**62)
_REDSHIFT_TIME = "datediff(microsecond, cast('1970-01-01' as timestamp), cast({} as timestamp))"
_NATIVE: dict[str, dict[Function, str]] = {
    "duckdb": {
        "hash": "cast('0x' || substr(md5(v), 1, 15) as bigint)",
        "sum": "sum(v)",
        "micros": _DUCKDB_TIME,
        "zoned micros": _DUCKDB_TIME,
        "hex": "lower(hex(v))",
        "json": "cast(to_json(v) as text)",
    },
    "postgres": {
        "hash": "('x' || substr(md5(v), 1, 15))::bit(60)::bigint",
        "sum": "sum(v)",
        "micros": _POSTGRES_TIME,
        "zoned micros": _POSTGRES_TIME,
        "hex": "encode(v, 'hex')",
        "json": "cast(to_json(v) as text)",
    },
    "redshift": {
        "hash": "strtol(left(md5(v), 15), 16)",
        "sum": "sum(cast(v as decimal(38, 0)))",
        "micros": _REDSHIFT_TIME.format("v"),
        "zoned micros": _REDSHIFT_TIME.format("v at time zone 'UTC'"),
        "hex": "lower(from_varbyte(v, 'hex'))",
        "json": "json_serialize(v)",
    },
    "mysql": {
        "hash": _CONV.format("signed"),
        "sum": "sum(v)",
        "micros": "timestampdiff(microsecond, '1970-01-01 00:00:00', v)",
        "zoned micros": "cast(unix_timestamp(v) * 1000000 as signed)",
        "hex": "lower(hex(v))",
        "json": "cast(v as char)",
    },
    "trino": {
        "hash": "from_base(substr(to_hex(md5(to_utf8(v))), 1, 15), 16)",
        "sum": "sum(cast(v as decimal(38, 0)))",
        "micros": "cast(to_unixtime(with_timezone(v, 'UTC')) * 1000000 as bigint)",
        "zoned micros": "cast(to_unixtime(v) * 1000000 as bigint)",
        "hex": "lower(to_hex(v))",
        "json": "json_format(cast(v as json))",
    },
    "spark": _SPARK,
    "databricks": _SPARK,
    "snowflake": {
        "hash": "to_number(substr(md5(v), 1, 15), 'XXXXXXXXXXXXXXX')",
        "sum": "sum(v)",
        "micros": "date_part(epoch_microsecond, v)",
        "zoned micros": "date_part(epoch_microsecond, v)",
        "hex": "lower(hex_encode(v))",
        "json": "to_json(v)",
    },
    "bigquery": {
        "hash": "cast(concat('0x', substr(to_hex(md5(v)), 1, 15)) as int64)",
        "sum": "sum(cast(v as numeric))",
        "micros": "unix_micros(cast(v as timestamp))",
        "zoned micros": "unix_micros(v)",
        "hex": "to_hex(v)",
        "json": "to_json_string(v)",
    },
}


def portable(function: Function, value: Node, dialect: str) -> Node:
    def put(node: Node) -> Node:
        return value.copy() if isinstance(node, exp.Column) and node.name == "v" else node

    return _parsed(function, dialect).transform(put)


@cache
def _parsed(function: Function, dialect: str) -> Node:
    if dialect not in _NATIVE:
        raise InputError(f"trueup cannot compare tables on {dialect}. Use another target.")
    return sqlglot.parse_one(_NATIVE[dialect][function], dialect=dialect)
