"""A scan passes over what has not changed, and never over what the clock has moved."""

from datetime import timedelta

import pytest
from checks.bench import GRAPH, LAST_DAY, NOW, ORDERS, RAW, Files

from trueup.catalog.monitor_readings import take_readings
from trueup.connectors.file_cache import FileCache
from trueup.core.errors import BudgetError
from trueup.core.settings import AssetSettings
from trueup.detect.observe import observe, observe_asset
from trueup.diagnose.investigate import investigate
from trueup.graph.graph import Graph
from trueup.measure.lab import Lab, Options
from trueup.measure.remembered import Remembered
from trueup.scan import unchanged as module
from trueup.scan.unchanged import Unchanged


@pytest.fixture
def scan(bench, tmp_path):
    """Gives the assets that it passed over, and the symptoms."""
    stored, cache = {}, FileCache(tmp_path / "figures", entries=1)

    def run(minutes=0, graph=GRAPH, **options):
        memory = {id: Remembered.model_validate(one) for id, one in stored.items()}
        now = NOW + timedelta(minutes=minutes)
        lab = Lab(graph, bench.warehouse, Options(now, memory=memory, cache=cache, **options))
        unchanged = Unchanged(lab, dict(stored))

        def measure(assets):
            known = unchanged.among(assets)
            return known | {id: observe_asset(lab, id) for id in assets if id not in known}

        seen = observe(lab, measure)
        findings = investigate(lab, Files(), seen.symptoms).findings
        unchanged.keep(seen, findings, take_readings(lab, seen, unchanged.readings))
        for id, one in seen.memory.items() if not findings else ():
            stored[id] = one.model_dump(mode="json", exclude_defaults=True)
        return set(unchanged.verdicts), {symptom.metric for symptom in seen.symptoms}

    run(), run()
    return run


def test_what_is_well_and_unchanged_is_passed_over_and_a_fault_never(bench, scan):
    assert scan(10) == ({RAW, ORDERS}, set())
    bench.sql(f"update shop.raw_orders set amount = null where {LAST_DAY}")
    for _ in range(2):
        passed, symptoms = scan(10)
        assert RAW not in passed and "null_rate" in symptoms


@pytest.mark.parametrize("asking", ["next_settling", "version_of"])
def test_a_table_that_fails_costs_only_its_own_verdict(scan, monkeypatch, asking):
    ask = getattr(module, asking)

    def failing(lab, id, *more):
        if id == ORDERS:
            raise BudgetError("over the limit")
        return ask(lab, id, *more)

    monkeypatch.setattr(module, asking, failing)
    scan(-10)
    assert scan(-10) == ({RAW}, set())


def test_a_source_that_falls_silent_is_noticed_though_nothing_changed(scan):
    strict = GRAPH[RAW].but(fresh_within=2 * 3600, loaded_at="ordered_at")
    graph = Graph("shop", [strict, GRAPH[ORDERS]], [])
    scan(0, graph)
    assert scan(40, graph) == ({RAW, ORDERS}, set())
    assert scan(60, graph) == ({ORDERS}, {"freshness_hours"})


@pytest.mark.parametrize(
    "change",
    [
        {"minutes": 5 * 60},  # by when the last day's rows are due
        {"minutes": -10},
        {"assets": {RAW: AssetSettings(direction="down")}},
        {"graph": Graph("shop", [GRAPH[RAW], GRAPH[ORDERS].but(unique_key=("order_id",))], [])},
    ],
)
def test_another_clock_setting_or_code_has_it_judged_again(scan, change):
    assert scan(**change)[0] == set()
