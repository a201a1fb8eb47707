"""A pair of columns as text that both engines spell alike.

Equal text means equal values. Unequal text only costs a look: the values have the last word.
"""

import json
import math
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any, Literal

from trueup.core.assets import Column
from trueup.sql.build import Node, col, fill
from trueup.sql.kinds import kind_of
from trueup.sql.portable import portable

Form = Literal["integer", "decimal", "float", "date", "time", "bytes", "json", "text"]
_NUMBERS = {"boolean", "integer", "decimal", "float"}
_TIMES = {"date", "timestamp", "timestamptz"}
_SINGLE = {"duckdb": "float|real", "mysql": "float", "spark": "float", "databricks": "float"}
_WHOLE_BELOW = 9e18  # within a bigint. A larger float is whole whatever it measures


@dataclass(frozen=True)
class Half:
    column: Column
    dialect: str

    @property
    def kind(self) -> str:
        type = self.column.type.lower()
        found = kind_of(type, self.dialect)
        if found == "number":
            return "float" if re.match("double|float|real", type) else "decimal"
        if found != "other":
            return found
        if re.match(r"(tiny|medium|long)?blob$|byte[as]|var(byte|binary)|binary", type):
            return "bytes"
        nested = re.match(r".*\]$|json|super|variant|object|struct|map|array|row\(", type)
        return "json" if nested else "text"

    @property
    def is_integer(self) -> bool:
        unscaled = re.search(r"\(\d+(, *0)?\)", self.column.type)
        return self.kind in ("integer", "boolean") or (self.kind == "decimal" and bool(unscaled))

    @property
    def is_single(self) -> bool:
        return bool(re.fullmatch(_SINGLE.get(self.dialect, "real"), self.column.type.lower()))


@dataclass(frozen=True)
class Pair:
    halves: tuple[Half, Half]
    tolerance: float
    zone: str  # of a time that has none, when the other has one

    @property
    def name(self) -> str:
        return self.halves[0].column.name

    @property
    def kinds(self) -> set[str]:
        return {half.kind for half in self.halves}

    @property
    def form(self) -> Form:
        kinds = self.kinds
        if kinds <= _NUMBERS:
            return "float" if "float" in kinds else "decimal" if "decimal" in kinds else "integer"
        if kinds <= _TIMES:
            return "date" if kinds == {"date"} else "time"
        return "bytes" if kinds == {"bytes"} else "json" if "json" in kinds else "text"

    def value(self, side: int) -> Node:
        """What is fetched."""
        half, form = self.halves[side], self.form
        v: Node = col(half.column.name)
        if half.kind == "boolean" and form != "text":
            v = fill("case when $v then 1 when not $v then 0 end", v=v)
        if form == "float":
            return fill("cast($v as double)", v=v) if half.kind == "float" else v
        if form == "time":
            return self._micros(half, v)
        if form == "bytes" or half.kind == "json":
            return portable("hex" if form == "bytes" else "json", v, half.dialect)
        if form == "decimal":
            return self._digits(half, v)
        return v if form == "integer" else fill("cast($v as text)", v=v)

    def text(self, side: int) -> Node:
        """Never null, and never mistaken for its neighbour."""
        v = self.value(side)
        if self.form == "float":
            v = self._whole_or_rounded(self.halves[side], v)
        elif self.form in ("text", "json"):
            v = fill("cast(length($v) as text) || ':' || $v", v=v)
        return fill("coalesce(cast($v as text), '~')", v=v)

    def sameness(self) -> Callable[[Any, Any], bool]:
        """Floats are compared as `number` gives them."""
        form = self.form
        has_integer = any(half.is_integer for half in self.halves)

        def same(a: Any, b: Any) -> bool:
            if a == b or a is None or b is None:
                return bool(a == b)
            if form == "float":
                return self._is_close(a, b, has_integer)
            read: Any = {"decimal": Decimal, "json": json.loads}.get(form, str)
            try:
                return bool(read(a) == read(b))
            except (ValueError, InvalidOperation, RecursionError):
                return False

        return same

    def number(self, value: Any) -> int | float | None:
        """A fetched value of the form `float`. A whole one becomes an int, and loses no digit."""
        if value is None:
            return None
        near = float(value)
        is_exact = math.isfinite(near) and not isinstance(value, float)
        if (is_exact or abs(near) < _WHOLE_BELOW) and value == int(value):
            return int(value)
        if self._is_cut and abs(near) < 3.4e38:
            near = struct.unpack("f", struct.pack("f", near))[0]
        return near

    def shown(self, value: Any) -> str | None:
        if self.form == "time" and value is not None and abs(value) < 2**55:
            return (
                datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(value))
            ).isoformat()
        return None if value is None else str(value)[:100]

    @cached_property
    def _is_cut(self) -> bool:
        """0.1 in four bytes is not 0.1 in eight."""
        return any(half.is_single for half in self.halves)

    def _is_close(self, a: Any, b: Any, has_integer: bool) -> bool:
        """The tolerance is for noise, and never reaches from one whole number to another."""
        if not (math.isfinite(a) and math.isfinite(b)):
            return a == b or (math.isnan(a) and math.isnan(b))
        wholes = [one for one in (a, b) if isinstance(one, int)]
        is_exact = has_integer or len(wholes) == 2 or any(abs(n) >= _WHOLE_BELOW for n in wholes)
        if is_exact and round(a) != round(b):
            return False
        return math.isclose(a, b, rel_tol=self.tolerance)

    def _whole_or_rounded(self, half: Half, v: Node) -> Node:
        if half.is_integer:
            return v
        wide = v if half.kind == "float" else fill("cast($v as double)", v=v)
        cut = fill("cast(cast($v as real) as double)", v=v) if self._is_cut else wide
        template = """case when $v = floor($v) and abs($wide) < $most
            then cast(cast($v as bigint) as text)"""
        if half.kind != "float":
            template += " when $v = floor($v) then cast($v as text)"
        rounded = self._rounded(cut)
        return fill(f"{template} else $r end", v=v, wide=wide, most=int(_WHOLE_BELOW), r=rounded)

    def _micros(self, half: Half, v: Node) -> Node:
        if half.kind == "timestamptz":
            return portable("zoned micros", v, half.dialect)
        v = fill("cast($v as timestamp)", v=v) if half.kind == "date" else v
        if "timestamptz" in self.kinds and self.zone != "UTC":
            placed = fill("$v at time zone $zone", v=v, zone=self.zone)
            return portable("zoned micros", placed, half.dialect)
        return portable("micros", v, half.dialect)

    def _digits(self, half: Half, v: Node) -> Node:
        """1.50 is 1.5. Trimming is slow, so it is left out where both have the same scale."""
        scales = [re.search(r"\((\d+), *(\d+)\)", one.column.type) for one in self.halves]
        if (own := scales[self.halves.index(half)]) and own[1] == own[2]:
            v = fill("$v + 0", v=v)  # DuckDB writes .5 where there is no room for the 0
        text = fill("cast($v as text)", v=v)
        if all(scales) and len({scale[2] for scale in scales if scale}) == 1:
            return text
        trimmed = "case when $t like '%.%' then rtrim(rtrim($t, '0'), '.') else $t end"
        return fill(trimmed, t=text)

    def _rounded(self, v: Node) -> Node:
        """An exponent and a rounded mantissa. In base two every step is exact on any engine."""
        bits = min(math.ceil(-math.log2(self.tolerance or 2**-53)) + 1, 54)
        # The offset keeps the one inexact step away from round numbers.
        power = fill("floor(ln(abs($v)) * 1.4426950408889634e0 + 0.123e0)", v=v)
        template = """case when $v = 0 then '0' when abs($v) between 1e-280 and 1e280
            then cast(cast($e as bigint) as text) || ':' || cast(cast(
                floor($v * power(cast(2 as double), $bits - $e) + 0.5e0) as bigint) as text)
            else lower(cast($v as text)) end"""
        return fill(template, v=v, e=power, bits=bits)
