"""A review's data diff gives the same counts and totals on each engine."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from review.diffs import diff_of

from trueup.demo.story import Table
from trueup.sql.build import fill, render

COLUMNS = (
    "version int, id bigint, shelf text, note text, money numeric(9, 2), ratio double, "
    "part int, sold_at timestamp"
)
# Values made of `part` that the engine cannot group, compare or cast to text as they are.
_SPARK = ("array(part)", "named_struct('a', part)", "map('a', part)", "unhex(hex(part + 200))")
AWKWARD = {
    "duckdb": ("[part / 2]", "{'a': part}", "json_object('a', part)"),
    "postgres": ("array[part]", "json_build_object('a', part)", "point(part, 1)"),
    "redshift": ("json_parse('[' || part || ']')", "part = 1"),
    "mysql": (
        "json_object('a', part)",
        "unhex(hex(part + 200))",
        "concat(repeat('x', 2000), part)",
    ),
    "trino": ("array[part]", "cast(row(part) as row(a int))", "cast(part as json)"),
    "spark": _SPARK,
    "databricks": _SPARK,
    "snowflake": ("parse_json('[' || part || ']')", "parse_json('{\"a\":' || part || '}')"),
    "bigquery": ("[part]", "struct(part as a)", "to_json(part)"),
}
EDITS = {
    **{n: {"shelf": "b"} for n in range(0, 20, 2)},
    21: {"note": None},
    22: {"note": ""},  # it was null
    23: {"note": "ZOË"},
    24: {"note": "Zoë "},
    25: {"ratio": 25 / 7 * (1 + 1e-7)},
    26: {"ratio": 26 / 7 * (1 + 1e-12)},  # no change
    27: {"part": 2},
    28: {"sold_at": datetime(2026, 3, 1, 12, 0, 0, 1)},
    29: {"money": Decimal("10.01")},
}
CHANGED = {"shelf": 10, "note": 4, "ratio": 1, "sold_at": 1, "money": 1}


def rows():
    for version, ids in enumerate((range(100), (*range(97), 100, 101))):
        for n in ids:
            row = {
                "shelf": "ab"[n % 2],
                "note": None if n % 11 == 0 else "Zoë",
                "money": Decimal(10),
                "ratio": n / 7 if n else None,
                "part": 1,
                "sold_at": datetime(2026, 3, 1, 12) + timedelta(days=n % 2),
            }
            yield version, n, *(row | (EDITS.get(n, {}) if version else {})).values()


@pytest.fixture
def diff(engine, warehouse):
    every = list(rows())
    engine.create(Table("meaning.versions", COLUMNS, every[:100]))
    engine.append(Table("meaning.versions", COLUMNS, every[100:]))  # a bulk load loses empty text

    def between(before, after=None):
        source = engine.named("meaning.versions")
        queries = (
            f"select {columns} from {source} where version = {version}"
            for version, columns in enumerate((before, after or before))
        )
        return diff_of(warehouse, *queries, datetime(2026, 3, 3, tzinfo=UTC))

    return between


def test_the_data_diff(engine, diff):
    awkward = {f"x{at}": sql for at, sql in enumerate(AWKWARD[engine.dialect])}
    more = ", ".join(f"{sql} as {name}" for name, sql in awkward.items())
    found = diff(f"id, shelf, note, money, ratio, sold_at, {more}")
    assert found.columns == CHANGED | dict.fromkeys(awkward, 1)
    assert (found.key, found.added, found.removed, found.changed) == (("id",), 2, 3, 18)
    assert found.moves["Sum"] == {"money": (1000, 990.01)}
    assert found.moves["shelf"] == {"a": (500, 400), "b": (500, 590.01)}
    assert found.moves["sold_at"] == {"2026-03-02": (500, 490.01)}

    # Without a key, each copy of a row counts.
    found = diff("shelf, money")
    assert (found.key, found.added, found.removed, found.changed) == ((), 9, 10, 0)

    # Of these integers, a float holds only those of every 32nd row.
    big = f"{2**57} + id"
    double = render(fill(f"cast({2**57} as double)"), engine.dialect)
    assert diff(f"id, {big} as n", f"id, {double} + id as n").columns == {"n": 93}
