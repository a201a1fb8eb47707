"""Clocks, zones, odd names and broken tables."""

from datetime import UTC, date, datetime

import pytest
from faults.tiny import EVENTS, findings, lab_for, model, source

from trueup.core.settings import AssetSettings
from trueup.detect.observe import observe
from trueup.detect.volume import series
from trueup.measure.arrival import last_settled
from trueup.measure.profiles import period, profile_of
from trueup.measure.reconcile import reconcile
from trueup.measure.tables import table_of
from trueup.sql.build import render

RAW = source("events")
COPY = model("copy", "select * from tiny.main.events", RAW)
GAP = "happened >= '2026-03-31 10:00' and happened < '2026-03-31 13:00'"


def events(where="true", columns="*"):
    return f"create table events as select {columns} from ({EVENTS}) where {where};"


def kinds(lab):
    return [finding.cause.kind for finding in findings(lab)]


def test_days_are_the_business_s_own_and_may_have_23_hours(tmp_path):
    lab = lab_for(tmp_path, events(), [RAW, COPY], zone="Europe/Berlin")
    profile = profile_of(lab, RAW.id)
    assert [profile.rows(date(2026, 3, day)) for day in (28, 29, 30)] == [960, 920, 960]
    assert kinds(lab) == []


def test_a_day_of_25_hours_raises_nothing(tmp_path):
    later = events(
        columns="* replace (happened + interval 210 day as happened, "
        "loaded_at + interval 210 day as loaded_at)"
    )
    now = datetime(2026, 10, 29, 6, tzinfo=UTC)
    lab = lab_for(tmp_path, later, [RAW, COPY], zone="Europe/Berlin", now=now)
    assert profile_of(lab, RAW.id).rows(date(2026, 10, 25)) == 1000
    assert kinds(lab) == []


def test_bounds_are_converted_to_the_source_s_zone_and_its_column_stays_bare(tmp_path):
    settings = {RAW.id: AssetSettings(timezone="Asia/Tokyo")}
    lab = lab_for(tmp_path, events(), [RAW, COPY], assets=settings, history_days=1)
    assert render(period(lab, table_of(lab, RAW.id))[1], "duckdb") == (
        "\"happened\" >= CAST('2026-04-01 09:00:00' AS TIMESTAMP) "
        "AND \"happened\" < CAST('2026-04-03 09:00:00' AS TIMESTAMP)"
    )


def test_a_row_at_midnight_belongs_to_one_day_and_the_open_day_is_not_judged(tmp_path):
    lab = lab_for(tmp_path, events(), [RAW, COPY])
    assert {point.value for point in series(lab, RAW.id)} == {960}
    assert last_settled(lab, RAW.id) == series(lab, RAW.id)[-1].time == date(2026, 4, 1)
    assert profile_of(lab, RAW.id).rows(date(2026, 4, 2)) == 234


@pytest.mark.parametrize(
    "stamp",
    [
        "happened at time zone 'UTC'",
        "strftime(happened, '%Y-%m-%dT%H:%M:%SZ')",
        "cast(epoch(happened) as bigint)",
        "epoch_ms(happened)",
    ],
)
def test_time_is_found_however_it_is_typed(tmp_path, stamp):
    lab = lab_for(
        tmp_path,
        events(f"not ({GAP})", f"ref, {stamp} as event_time"),
        [RAW, COPY],
        session="Asia/Tokyo",
    )
    (finding,) = findings(lab)
    assert finding.cause.since == datetime(2026, 3, 31, 10, tzinfo=UTC)


def test_growth_is_ignored_where_only_loss_matters(tmp_path):
    more = "insert into events select -id, happened + interval 1 second, loaded_at, ref, amount "
    setup = f"{events()} {more} from events where happened >= '2026-03-31'"
    assert kinds(lab_for(tmp_path, setup, [RAW, COPY])) == ["real_change"]
    settings = {asset.id: AssetSettings(direction="down") for asset in (RAW, COPY)}
    assert kinds(lab_for(tmp_path, "select 1", [RAW, COPY], assets=settings)) == []


def test_reserved_and_quoted_names_stay_names(tmp_path):
    name = '"Order ""Ref""; --"'
    setup = events(
        columns=f'happened as "From", amount as "select", '
        f"case when happened > '2026-03-30' and id % 5 = 0 then lower(ref) else ref end as {name}"
    )
    setup += f'create table "Group" as select distinct upper({name}) as "Key" from events'
    group = source("Group")
    sql = f'select e.* from tiny.main.events as e join tiny.main."Group" as g on g."Key" = e.{name}'
    lab = lab_for(tmp_path, setup, [RAW, group, model("joined", sql, RAW, group)])
    (finding,) = findings(lab)
    assert finding.cause.kind == "format_change"
    assert lab.spelling(RAW.id, finding.cause.column) == 'Order "Ref"; --'


def test_a_null_unique_key_is_named_and_gets_no_rerun(tmp_path):
    sql = "select nullif(id, id - id % 50) as id, happened from tiny.main.events"
    facts = model("facts", sql, RAW, materialized="incremental", unique_key=("id",))
    again = "insert into facts select * from facts where id is null and happened > '2026-03-30'"
    lab = lab_for(tmp_path, f"{events()} create table facts as {sql}; {again}", [RAW, facts])
    (finding,) = findings(lab)
    assert (finding.cause.kind, finding.cause.column) == ("duplicate_rows", "id")
    assert "repeats those rows again" in finding.notes[0]


def test_a_snapshot_with_two_current_rows_is_found_and_never_rebuilt(tmp_path):
    snapshot = source("history").but(kind="snapshot", parents=(RAW.id,), unique_key=("ref",))
    rows = "select ref, null::timestamp as dbt_valid_to from events limit 300"
    lab = lab_for(tmp_path, f"{events()} create table history as {rows}", [RAW, snapshot])
    (finding,) = findings(lab)
    assert (finding.cause.kind, finding.cause.asset) == ("duplicate_rows", snapshot.id)
    assert lab.models_below(RAW.id) == []


@pytest.mark.parametrize("key", [("ref", "amount"), ("ref || '-' || amount",)])
def test_a_snapshots_own_current_date_and_key_are_followed(tmp_path, key):
    own = {"valid_to": "ends", "valid_to_current": "date '2099-12-31'", "unique_key": key}
    snapshot = source("history").but(kind="snapshot", parents=(RAW.id,), **own)
    rows = """from (values ('a', 1, '2099-12-31'::timestamp), ('a', 1, '2099-12-31'),
        ('a', 2, '2099-12-31'), ('a', 2, '2026-01-01')) as t(ref, amount, ends)"""
    lab = lab_for(tmp_path, f"{events()} create table history as {rows}", [RAW, snapshot])
    (finding,) = findings(lab)
    assert finding.cause.evidence[0].result == ((1,),)


@pytest.mark.parametrize("kind", ["text", "timestamp"])
def test_a_time_at_the_end_of_the_calendar_does_not_pass_for_the_newest_row(tmp_path, kind):
    setup = f"""create table events as select id, cast(happened as {kind}) as happened, amount
        from ({EVENTS}) where happened < '2026-03-28';
        insert into events values (0, '9999-12-31 24:00:00', 10)"""
    (finding,) = findings(lab_for(tmp_path, setup, [RAW, COPY]))
    assert finding.cause.kind == "stale_source"
    assert finding.cause.evidence[0].result == (("2026-03-27T23:58:30",),)


def test_a_missing_table_costs_only_its_own_measurements(tmp_path):
    absent = source("absent")
    reader = model("reader", "select * from tiny.main.absent", absent)
    setup = events(f"not ({GAP})") + "create table absent as select 1 as n"
    lab_for(tmp_path, setup, [RAW, COPY, absent, reader])
    seen = observe(
        lab_for(tmp_path, "drop table absent", [RAW, COPY, absent, reader.but(sql=None)])
    )
    assert "does not exist" in seen.unreadable[absent.id]
    assert "hour_completeness" in {symptom.metric for symptom in seen.symptoms}


def test_an_empty_table_is_neither_a_crash_nor_an_incident(tmp_path):
    assert kinds(lab_for(tmp_path, events("false"), [RAW, COPY])) == []


def test_a_model_is_run_in_the_zone_that_dbt_runs_it_in(tmp_path):
    sql = "select cast(happened as date) as day, count(*) as n from tiny.main.events group by 1"
    daily = model("daily", sql, RAW)
    # Quiet weekends make the days differ in size, so that a cut in another zone would show.
    setup = "set TimeZone = 'America/New_York';" + events(
        "dayofweek(happened) between 1 and 5 or id % 3 = 0",
        "happened at time zone 'UTC' as happened",
    )
    lab = lab_for(tmp_path, setup, [RAW, daily], session="America/New_York")
    assert {held - given for held, given in reconcile(lab, daily.id).days.values()} == {0}


# Busy by day and quiet by night, and loaded once, at 02:00 the next morning.
BATCHED = f"""create table events as
    select * replace (date_trunc('day', happened) + interval 26 hour as loaded_at) from ({EVENTS})
    where happened < '2026-04-02' and hash(id) % 12 <= 11 - abs(hour(happened) - 13);"""


@pytest.mark.parametrize("hours", [2, 8, -3])
def test_a_clock_change_is_measured_exactly_under_daily_loads(tmp_path, hours):
    move = f"update events set happened = happened + interval ({hours}) hour "
    lab = lab_for(tmp_path, f"{BATCHED} {move} where happened >= '2026-03-29'", [RAW, COPY])
    (finding,) = findings(lab)
    assert f"{abs(hours)} hours {'later' if hours > 0 else 'earlier'}" in finding.summary
    assert finding.cause.since.strftime("%F %H") == "2026-03-29 02"  # that day's first row


@pytest.mark.parametrize("days", [1, 4])
def test_rows_that_came_with_a_later_load_are_no_clock_change(tmp_path, days):
    late = f"update events set loaded_at = loaded_at + interval {days} day "
    rows = "where happened >= '2026-03-27 12:00' and happened < '2026-03-28'"
    assert kinds(lab_for(tmp_path, f"{BATCHED} {late} {rows}", [RAW, COPY])) == []


def test_copies_that_would_land_in_different_groups_get_no_fix(tmp_path):
    plans = source("plans", unique_key=("ref",))
    setup = f"""{events()} create table plans as
        select distinct ref, case when ref < 'K100' then 'basic' else 'fleet' end as plan
        from events;
        insert into plans select ref, 'fleet' from plans where ref < 'K010'"""
    sql = "select plan, sum(amount) as total from tiny.main.events join tiny.main.plans using (ref)"
    lab = lab_for(tmp_path, setup, [RAW, plans, model("by_plan", f"{sql} group by 1", RAW, plans)])
    (finding,) = findings(lab)
    assert (finding.cause.kind, finding.corrections) == ("duplicate_rows", ())


def test_a_shop_s_day_is_in_at_closing_time(tmp_path):
    hours = "hour(happened) between 8 and 17 and happened < '2026-04-02'"
    night = datetime(2026, 4, 2, 2, tzinfo=UTC)
    lab = lab_for(tmp_path, events(hours, "id, happened"), [RAW, COPY], now=night)
    assert last_settled(lab, RAW.id) == date(2026, 4, 1)
    cut = lab_for(
        tmp_path, "delete from events where happened > '2026-04-01 12:00'", [RAW], now=night
    )
    assert last_settled(cut, RAW.id) == date(2026, 3, 31)


@pytest.mark.parametrize(
    "odd", ['a"; drop table events; --', "it's \\ %s :x ? $1", "=1+1 <b>{{ 名 }}</b> 🙂\n/*"]
)
def test_hostile_names_and_labels_stay_names_and_labels(tmp_path, odd):
    name, label = odd.replace('"', '""'), odd.replace("'", "''")
    columns = (
        f'id, happened, amount as "amount {name}", '
        f"case when id % 3 = 0 then '{label}' else 'plain' end as \"kind {name}\""
    )
    lost = "not (id % 3 = 0 and happened >= '2026-03-31')"
    [finding] = findings(lab_for(tmp_path, events(lost, columns), [RAW, COPY]))
    assert finding.cause.asset == RAW.id
    assert any((s.column, s.subject) == (f"kind {odd}", odd) for s in finding.symptoms)
