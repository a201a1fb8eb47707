import duckdb
import pytest

from trueup.domain.shapes import scrub, shape


def test_a_shape_keeps_case_length_and_punctuation():
    assert shape("LN00421337") == "AA99999999"
    assert shape(" Zoë-7_東") == " Aaa-9_a"


@pytest.mark.parametrize("value", ["Zebra", 'O\'Zebra "Zebra" Zebra', "Zebra\nZebra"])
@pytest.mark.parametrize(
    "use",
    [
        *(f"account::{type}" for type in ("int", "date", "time", "json", "decimal", "interval")),
        "strptime(account, '%Y')",
        "(length(account) * 0 + 4711)::tinyint",
        "(length(account) * 0 + 4711)::decimal(2, 1)",
        "(length(account) * 0 + 4711)::int * 1000000000",
    ],
)
def test_duckdb_errors_lose_their_values(use, value):
    with pytest.raises(duckdb.Error) as failure:
        duckdb.execute(f"select {use} from unnest([?]) t(account)", [value])
    message = scrub(str(failure.value))
    assert "Error" in message
    assert "Zebra" not in message and "4711" not in message


@pytest.mark.parametrize(
    ("message", "scrubbed"),
    [
        ("DETAIL:  Key (email)=(a(b)@x.org) already exists.", "Key (email)=(a(a)@a.aaa) already"),
        ("DETAIL:  Failing row contains (1, Ann, null).", "(9, Aaa, aaaa)."),
        ('value "123456" is out of range for type smallint', '"999999" is out'),
        ('date/time field value out of range: "2026-13-01"', '"9999-99-99"'),
        ('Constraint Error: Duplicate key "id: 7" violates primary key', ': 9" violates'),
        ("Original Line: Ann,3\nError when converting column", "Line: Aaa,9\nError when"),
    ],
)
def test_rows_and_keys_become_shapes(message, scrubbed):
    assert scrubbed in scrub(message)


@pytest.mark.parametrize(
    "message",
    [
        'Binder Error: Referenced column "account_ref" not found in FROM clause!',
        'relation "raw.orders" does not exist',
        'null value in column "id" of relation "orders" violates not-null constraint',
        "Model 'model.shop.a' (models/a.sql) depends on a node named 'b' which was not found",
        "Got 12 results, configured to fail if != 0",
    ],
)
def test_names_and_counts_stay(message):
    assert scrub(message) == message
