"""`trueup why` on the shop: each kind of cause, healthy numbers, and what it refuses."""

import json
from datetime import UTC

import pytest
from faults.catalogue import APP, FAULTS, NEW, ORDERS
from faults.data import NOW

from trueup.cli import run
from trueup.core.errors import InputError
from trueup.operations.why import explain_number
from trueup.workspace.workspace import Workspace

REVENUE = {"asset": "revenue_daily", "column": "revenue"}
SALES = "model.webshop.sales"
LAST_DAY = "cast(ordered_at as date) = date '2026-05-19'"
# A clock that is set back hardly moves a day's total, and one with no load time looks like a gap.
UNSEEN = ("a clock goes back", "a clock goes forward with no load time")
stories = pytest.mark.stories


def ask(shop, **given):
    with Workspace(shop.folder) as workspace:
        given = {"on": "2026-05-19", "as_of": NOW.replace(tzinfo=UTC)} | given
        return explain_number.invoke(workspace, given)


def break_with(shop, sql):
    shop.sql(sql)
    shop.rebuild()


def first_cause(shop, answer):
    assert answer.verdict == "fault", answer
    parts = sum(cause.effect for cause in answer.causes) + answer.unexplained
    assert parts == pytest.approx((answer.observed or 0) - answer.expected)
    cause = answer.causes[0]
    for shown in cause.evidence:
        assert len(shop.sql(shown.sql)) == len(shown.result)
    return cause


@stories
@pytest.mark.parametrize("name", [name for name in FAULTS if name not in UNSEEN])
def test_a_fault_in_a_source_is_traced_from_the_mart(shop, name):
    fault, asked = FAULTS[name], dict(REVENUE)
    if "visits" in fault.asset:
        asked = {
            "asset": "visits_daily",
            "column": "checkouts" if "page" in fault.sql else "minutes",
        }
    if fault.column == "postcode_area":
        asked = {"asset": "sales", "column": fault.column}
    if any(word in name for word in ("hours are", "whole day", "replayed", "clock")):
        asked["on"] = "2026-05-17"
    break_with(shop, fault.sql)
    cause = first_cause(shop, ask(shop, **asked))
    assert (cause.asset, cause.column) == (fault.asset, fault.column), cause.summary


def test_the_effect_of_a_changed_unit_is_exact_and_needs_no_setup(new_shop, capsys):
    (new_shop.folder / "trueup.yml").unlink()
    right = ask(new_shop, **REVENUE).observed
    break_with(
        new_shop, f"update raw.orders set amount = amount * 100 where {NEW} and channel = 'app'"
    )
    line = f"why revenue_daily --column revenue --as-of {NOW:%FT%T} --json --project-dir"
    assert run([*line.split(), str(new_shop.folder)]) == 1
    answer = json.loads(capsys.readouterr().out)
    [cause] = answer["causes"]
    assert (cause["asset"], cause["column"], cause["slice"]) == (
        ORDERS,
        "amount",
        "channel = 'app'",
    )
    assert answer["observed"] - cause["effect"] == pytest.approx(right, rel=0.002)


@stories
@pytest.mark.parametrize(
    ("change", "column"),
    [
        (f"amount = -amount where {NEW} and channel = 'app'", "amount"),
        (f"amount = 1 where {NEW}", "amount"),
        (f"amount = amount * 2.20462 where {NEW} and channel = 'web'", "amount"),
        (
            "ordered_at = '2026-05-19 03:10:00', _loaded_at = '2026-05-19 04:00:00'"
            " where cast(ordered_at as date) = date '2026-05-18'",
            "ordered_at",
        ),
    ],
)
def test_a_fault_that_no_recogniser_knows_is_located(shop, change, column):
    break_with(shop, f"update raw.orders set {change}")
    cause = first_cause(shop, ask(shop, **REVENUE))
    assert (cause.asset, cause.column) == (ORDERS, column)


@stories
@pytest.mark.parametrize(
    ("damage", "column"),
    [
        (f"delete from marts.sales where {LAST_DAY} and order_id % 3 = 0", None),
        (f"insert into marts.sales select * from marts.sales where {LAST_DAY}", None),
        (f"update marts.sales set euros = euros / 2 where {LAST_DAY}", "euros"),
    ],
)
def test_stored_rows_that_differ_from_their_sql_are_the_models_fault(shop, damage, column):
    right = ask(shop, asset="sales", column="euros").observed
    shop.sql(damage)
    answer = ask(shop, asset="sales", column="euros")
    cause = first_cause(shop, answer)
    assert (cause.asset, cause.column) == (SALES, column)
    assert answer.observed - cause.effect == pytest.approx(right)


@stories
def test_a_commit_is_blamed_on_the_line_that_moved_this_measure(shop):
    path = "models/marts/sales.sql"
    shop.edit(path, "then 1 else 0", "then 2 else 0")
    shop.edit(path, "('paid', 'refunded')", "('paid', 'refunded', 'cancelled')")
    guilty = shop.commit("Tidy sales")
    shop.rebuild()
    lines = (shop.folder / path).read_text().splitlines()
    for column, text in (("euros", "cancelled"), ("small_orders", "then 2")):
        cause = first_cause(shop, ask(shop, asset="sales", column=column))
        assert (cause.asset, cause.commit, cause.file) == (SALES, guilty, path)
        assert text in lines[cause.line - 1]


@stories
def test_no_healthy_number_is_a_fault(new_shop):
    periods = ["2026-04", "2026-05-11..2026-05-17", *(f"2026-05-{day}" for day in range(13, 20))]
    numbers = (REVENUE, {"asset": "sales", "measure": "avg(euros)"}, {"asset": "stg_visits"})
    answers = [ask(new_shop, on=on, **number) for on in periods for number in numbers]
    assert [answer.summary for answer in answers if answer.verdict == "fault"] == []


@stories
def test_rows_that_come_in_clumps_leave_empty_hours_that_are_no_fault(shop):
    break_with(
        shop, "delete from raw.app_visits where hash(date_trunc('hour', visited_at)) % 2 = 0"
    )
    answers = [ask(shop, asset=APP, on=f"2026-05-{day}") for day in range(10, 20)]
    assert [answer.summary for answer in answers if answer.verdict == "fault"] == []


def test_a_real_move_is_given_as_its_slice(shop):
    more = (
        "order_id + 900000, customer_id, status, channel, currency, amount + 0.01, postcode_area, "
        "ordered_at, _loaded_at"
    )
    where = f"{LAST_DAY} and channel = 'app'"
    break_with(shop, f"insert into raw.orders select {more} from raw.orders where {where}")
    answer = ask(shop, asset="sales")
    assert answer.verdict == "moved"
    assert [(one.where, one.by) for one in answer.slices] == [({"channel": "app"}, "volume")]
    [(rows,)] = shop.sql(f"select count(*) from marts.sales where {where}")
    shop.configure(more=f"privacy: {{min_group_size: {rows + 1}}}\n")
    assert {"channel": "app"} not in [one.where for one in ask(shop, asset="sales").slices]
    with pytest.raises(InputError, match=f"Fewer than {rows + 1} rows"):
        ask(shop, asset="sales", where="channel = 'app'")


@stories
def test_an_incident_is_opened_only_on_request_and_ends_with_its_fault(shop, capsys):
    turn = "update raw.orders set amount = -amount where cast(ordered_at as date) = '2026-04-20'"
    break_with(shop, turn)
    line = f"why sales --column euros --on 2026-04-20 --as-of {NOW:%FT%T} --project-dir"
    assert run([*line.split(), str(shop.folder)]) == 1
    with Workspace(shop.folder) as workspace, workspace.store.reading() as tx:
        assert not tx.incidents()
    assert run([*line.split(), str(shop.folder), "--open"]) == 1
    assert "trueup incidents INC-1" in capsys.readouterr().out
    assert "INC-1" in [incident.id for incident in shop.scan().incidents]
    break_with(shop, turn)
    assert "INC-1" not in [incident.id for incident in shop.scan().incidents]


@stories
def test_a_scan_locates_a_move_that_no_recogniser_accepts(shop, monkeypatch):
    monkeypatch.setattr("trueup.detect.broken_rules.rules_of", lambda *_: [])
    break_with(shop, f"update raw.orders set amount = -amount where {NEW} and channel = 'app'")
    [incident] = shop.scan().incidents
    assert (incident.cause.kind, incident.cause.asset) == ("unknown", ORDERS)
    assert incident.cause.column == "amount"


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"on": "last week"}, "is no period"),
        ({"on": "2026-05-19..2026-05-01"}, "runs backwards"),
        ({"on": "2026-05", "against": "2026-05-02"}, "overlap"),
        ({"on": "2026-06"}, "has not begun"),
        ({"where": "channel = 'shop'"}, "or none"),
        ({"column": "euro"}, "Did you mean euros"),
        ({"measure": "max(euros)"}, "has no parts"),
        ({"measure": "(select count(*) from raw.customers)"}, "The measure"),
    ],
)
def test_a_question_that_cannot_be_answered_says_why(shop, given, says):
    with pytest.raises(InputError, match=says):
        ask(shop, asset="sales", **given)


def test_one_persons_number_is_refused(shop):
    [(order,)] = shop.sql(f"select max(order_id) from marts.sales where {LAST_DAY}")
    with pytest.raises(InputError, match="Fewer than 5 rows"):
        ask(shop, asset="sales", column="euros", where=f"order_id = {order}")


def test_a_sensitive_sum_is_given_only_over_enough_rows(shop):
    shop.configure(more="assets:\n  shop.orders:\n    sensitive: [amount]\n")
    assert ask(shop, asset=ORDERS, column="amount").evidence == ()
    shop.sql(f"delete from raw.orders where {LAST_DAY} and order_id % 200 > 0")
    with pytest.raises(InputError, match="Fewer than 5 rows"):
        ask(shop, asset=ORDERS, column="amount")


def test_an_old_copy_is_asked_about_its_last_whole_day(new_shop):
    answer = ask(new_shop, **REVENUE, on=None, as_of=None)
    assert (answer.verdict, answer.observed) == ("usual", ask(new_shop, **REVENUE).observed)


def test_a_longer_period_is_no_move(shop):
    answer = ask(shop, on="2026-05-04..2026-05-17", against="2026-04-20..2026-04-26", **REVENUE)
    assert (answer.verdict, answer.slices) == ("usual", ())
    assert answer.notes == ("It has 14 days against 7, which alone accounts for +100%.",)


def test_every_test_runs_on_postgres(postgres_shop):
    shop = postgres_shop
    healthy = ask(shop, **REVENUE)
    assert (healthy.verdict, healthy.untested, healthy.notes) == ("usual", (), ())
    shop.sql(FAULTS["amounts become cents in one slice"].sql)
    assert shop.dbt("run", "--full-refresh") == 0
    answer = ask(shop, **REVENUE)
    cause = first_cause(shop, answer)
    assert (cause.asset, cause.column, answer.untested) == (ORDERS, "amount", ())
