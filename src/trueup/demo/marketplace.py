"""A delivery marketplace whose event sink replays a gap after the night's dbt run."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import count
from random import Random
from typing import NamedTuple

from trueup.demo.calendar import draws, hourly_batches, midnights, moments
from trueup.demo.story import Branch, Fault, Figure, Story, Table, World

WEEKDAYS = (0.85, 0.88, 0.92, 0.98, 1.18, 1.2, 1.05)
HOURS = (12, 7, 4, 3, 3, 4, 8, 15, 25, 28, 32, 65, 95, 80, 43, 36, 43, 68, 100, 108, 90, 62, 42, 27)
ZONES = ("centre", "old_town", "harbour", "university", "riverside", "airport")
ZONE_WEIGHTS = (30, 20, 16, 15, 12, 7)
VEHICLES: dict[str, float] = {"bicycle": 45, "scooter": 38, "car": 17}
COURIERS = range(1001, 1241)
# Agencies pay their own riders, who are therefore not among the couriers.
AGENCY_RIDERS = range(9001, 9021)

EVENTS = "raw_dispatch.delivery_events"
EVENT_COLUMNS = (
    "event_id bigint, delivery_id bigint, courier_id integer, zone_id integer, event_type text,"
    " fee_cents integer, tip_cents integer, occurred_at timestamp, loaded_at timestamp"
)


class Event(NamedTuple):
    event_id: int
    delivery_id: int
    courier_id: int
    zone_id: int
    event_type: str
    fee_cents: int
    tip_cents: int
    occurred_at: datetime
    loaded_at: datetime


def generate(last_day: date, seed: int) -> World:
    rng = Random(seed)
    days = midnights(last_day)
    events = list(_events(rng, days))
    vehicles = draws(rng, VEHICLES)
    tables = [
        Table(EVENTS, EVENT_COLUMNS, events),
        Table(
            "raw_dispatch.couriers",
            "courier_id integer, vehicle text, payout_account text",
            [(n, next(vehicles), f"acct_{rng.getrandbits(48):012x}") for n in COURIERS],
        ),
        Table("raw_dispatch.zones", "zone_id integer, zone_name text", list(enumerate(ZONES, 1))),
    ]
    return World(tables, _outage(events, days[-1]), _figures(events))


def _events(rng: Random, days: list[datetime]) -> Iterator[Event]:
    event_ids, delivery_ids = count(1), count(700_001)
    for age, day in enumerate(days):
        orders = round((950 + 1.2 * age) * WEEKDAYS[day.weekday()] * rng.gauss(1, 0.025))
        batches = hourly_batches(rng, day)
        zones = rng.choices(range(1, len(ZONES) + 1), ZONE_WEIGHTS, k=orders)
        for end, zone in zip(moments(rng, day, HOURS, orders), zones, strict=True):
            courier = rng.choice(AGENCY_RIDERS if rng.random() < 0.02 else COURIERS)
            trip = (next(delivery_ids), courier, zone)
            seconds = int(rng.triangular(420, 2700, 900))
            start = max(day, end - timedelta(0, seconds))
            yield Event(next(event_ids), *trip, "picked_up", 0, 0, start, batches[start.hour])
            if rng.random() < 0.035:
                outcome = ("cancelled", 0, 0)
            else:
                outcome = ("delivered", 300 + seconds // 4, rng.choice((0, 0, 100, 200, 350)))
            yield Event(next(event_ids), *trip, *outcome, end, batches[end.hour])


def _outage(events: list[Event], day: datetime) -> Fault:
    """Four hours go missing, and are replayed at 02:40. dbt runs at 00:30."""
    since, until = day + timedelta(hours=14), day + timedelta(hours=18)
    replayed_at = day + timedelta(days=1, hours=2, minutes=40)
    replay = [e._replace(loaded_at=replayed_at) for e in events if since <= e.occurred_at < until]
    gap = f"occurred_at >= timestamp '{since}' and occurred_at < timestamp '{until}'"
    return Fault(since, f"delete from {EVENTS} where {gap}", [Table(EVENTS, EVENT_COLUMNS, replay)])


def _figures(events: list[Event]) -> dict[str, Figure]:
    delivered = [e for e in events if e.event_type == "delivered"]
    fees = sum(e.fee_cents for e in delivered)
    payouts = sum(e.fee_cents + e.tip_cents for e in delivered if e.courier_id in COURIERS)
    return {
        "deliveries": Figure("select count(*) from delivery.int_deliveries", len(delivered)),
        "courier payouts": Figure(
            "select sum(payout_amount) from delivery.fct_courier_payouts",
            Decimal(payouts).scaleb(-2),
        ),
        "delivery fees": Figure(
            "select sum(fee_amount) from delivery.fct_zone_daily", Decimal(fees).scaleb(-2)
        ),
    }


STORY = Story(
    title="The job that ran too early",
    summary=(
        "A marketplace's event sink fails for four hours and replays them after dbt has run."
        " The day stays short in an incremental model, and courier payouts go out at 06:00."
    ),
    schema="delivery",
    generate=generate,
    branch=Branch(
        name="tips-in-fees",
        subject="Count tips in each zone's fees",
        path="models/marts/fct_zone_daily.sql",
        old="sum(deliveries.fee_amount)",
        new="sum(deliveries.fee_amount + deliveries.tip_amount)",
    ),
)
