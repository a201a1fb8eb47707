"""Two scores per table. Quality is about its data now; trust adds what stands behind it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, TypeVar

from trueup.catalog.lookup import graph_with_notes
from trueup.catalog.monitor_readings import Reading, failed_scan, last_readings
from trueup.core.assets import Asset
from trueup.core.base import Frozen, utc_now
from trueup.core.errors import InputError
from trueup.core.incidents import CLOSED, NO_FAULT, OF_A_COLUMN, Incident, IncidentOutline
from trueup.graph.graph import Graph
from trueup.measure.wording import listed
from trueup.workspace.workspace import Workspace

State = Literal["pass", "partial", "fail", "no_data", "not_enough_history"]
Result = tuple[State, float, str]
_Read = TypeVar("_Read", bound=IncidentOutline)

RECORD_DAYS = 30
_UNMEASURED = ("no_data", "not_enough_history")
_MOST = 20  # of the newest incidents, which is more than any score tells apart
_VOLUME = {
    *("row_count", "total", "table_rows", "reconciled_share", "repeated_rows"),
    *("hour_completeness", "segment_completeness", "missing_key_rate"),
    *("lost_history", "added_history"),
}
_OF_ROWS = ("partial_load", "early_run", "duplicate_rows")  # the kinds that lose or add rows
_LATE = {"freshness_hours", "dbt_freshness", "run_error", "run_skipped"}


class Part(Frozen):
    name: str
    weight: int
    state: State
    share: float  # of the weight that is earned
    detail: str

    @property
    def is_measured(self) -> bool:
        return self.state not in _UNMEASURED


class Score(Frozen):
    value: int | None  # None where no monitor judged the table and nothing failed
    measured: int  # the weight of the parts that were, of which `value` is the percentage earned
    halved: bool  # because an open incident reaches the table
    parts: tuple[Part, ...]

    @property
    def basis(self) -> str:
        """What a reader must know beside the value."""
        said = [f"{self.measured} of its 100 points could be measured"] * (self.measured < 100)
        said += ["halved while an incident is open"] * self.halved
        return "" if self.value is None else "; ".join(said)


class Scores(Frozen):
    asset: str
    label: str
    scanned_at: datetime | None
    quality: Score
    trust: Score


class ScoresReport(Frozen):
    scores: tuple[Scores, ...]  # lowest quality first, and those without a score last
    notes: tuple[str, ...]


@dataclass
class Scorer:
    graph: Graph
    readings: dict[str, Reading]
    open: list[Incident]
    closed: list[IncidentOutline]

    def __post_init__(self) -> None:
        self._open = [incident for incident in self.open if _is_a_fault(incident)]
        self._moves = [incident for incident in self.open if incident.cause.kind in NO_FAULT]
        since = utc_now() - timedelta(days=RECORD_DAYS)
        resolved = (incident for incident in self.closed if incident.status == "resolved")
        recent = [i for i in resolved if _is_a_fault(i) and (i.updated_at or since) > since]
        self._open_at, self._recent_at = _by_asset(self._open), _by_asset(recent)
        self._shown = [(s.asset, s.metric, i.id) for i in self._open for s in i.symptoms]

    def of(self, id: str) -> Scores:
        asset, reading = self.graph[id], self.readings.get(id)
        reaching = self._reaching(id)
        if reading is None or reading.unreadable or not reading.rows:
            why = reading and (reading.unreadable or "the table is empty")
            unseen: Result = ("no_data", 0, why or "no scan has measured it")
            measured, is_judged = [unseen] * 4, False
        else:
            measured = [
                self._volume(id, reading),
                self._contents(id, reading),
                self._freshness(id),
                self._test_results(id, reading),
            ]
            is_judged = reading.history == "days" or measured[1][0] not in _UNMEASURED
        # The lack of an incident says nothing about a table in which no monitor could find one.
        incidents = _unless(reaching, "no open incident reaches it")
        if not (is_judged or reaching):
            incidents = "no_data", 0, measured[1][2]
        has_score = is_judged or any(s in ("fail", "partial") for s, _, _ in (incidents, *measured))
        names = ("incidents", "volume", "contents", "freshness", "test results")
        parts = zip(names, (40, 15, 15, 15, 15), (incidents, *measured), strict=True)
        quality = _score(has_score, bool(reaching), *parts)
        earned: Result = ("no_data", 0, "its quality was not measured")
        if quality.value is not None:
            earned = _share(quality.value, 100, "points of quality")
        trust = _score(
            has_score,
            bool(reaching),
            ("quality", 40, earned),
            ("upstream", 15, self._upstream(id)),
            ("track record", 10, self._record(id)),
            ("test coverage", 15, self._coverage(id)),
            ("ownership", 10, _ownership(asset)),
            ("documentation", 10, _documentation(asset, reading)),
        )
        at = reading.at if reading else None
        return Scores(asset=id, label=asset.label, scanned_at=at, quality=quality, trust=trust)

    def _reaching(self, id: str, counts: Callable[[Incident], bool] | None = None) -> list[str]:
        return [_named(incident) for incident in filter(counts, self._open_at.get(id, ()))]

    def _symptoms(self, assets: set[str]) -> list[tuple[str, str]]:
        return [(metric, f"{metric} in {id}") for at, metric, id in self._shown if at in assets]

    def _volume(self, id: str, reading: Reading) -> Result:
        odd = [words for metric, words in self._symptoms({id}) if metric in _VOLUME]
        # A fault is often found in one table, and its symptom is not repeated for each below it.
        odd = odd or self._reaching(
            id, lambda i: i.cause.kind in _OF_ROWS or any(d.asset == id for d in i.damage)
        )
        if not odd and (moved := self._moved(id, of_volume=True)):
            return moved
        if not odd and reading.history is None:
            return self._unjudged(id)
        return _unless(odd, f"in line with earlier {reading.history}")

    def _contents(self, id: str, reading: Reading) -> Result:
        others = _VOLUME | _LATE | {"dbt_test"}
        odd = [words for metric, words in self._symptoms({id}) if metric not in others]
        odd = odd or self._reaching(id, lambda i: i.cause.kind in OF_A_COLUMN)
        if not odd and (moved := self._moved(id, of_volume=False)):
            return moved
        if not odd and reading.history is None:
            return self._unjudged(id)
        if not odd and not reading.probed:
            return "no_data", 0, "its joins and filters could not be measured"
        judged = f"{reading.judged} of its {len(reading.columns)} columns"
        if not odd and 2 * reading.judged < len(reading.columns):
            return "no_data", 0, f"a monitor judged {judged}"
        return _unless(odd, f"as usual in the {judged} that a monitor judged")

    def _moved(self, id: str, of_volume: bool) -> Result | None:
        """A real change costs no points, but the table is not as usual either."""
        for incident in self._moves:
            metrics = (symptom.metric for symptom in incident.symptoms if symptom.asset == id)
            if any((metric in _VOLUME) == of_volume for metric in metrics):
                return "no_data", 0, f"it has moved, and {incident.id} found no fault in that"
        return None

    def _unjudged(self, id: str) -> Result:
        if self.graph[id].kind in ("source", "seed") and not self.graph.children(id):
            return "no_data", 0, "nothing reads it, so it is not watched"
        return "not_enough_history", 0, "too few days or scans to compare with"

    def _freshness(self, id: str) -> Result:
        line = {id, *self.graph.ancestors(id)}
        late = [words for metric, words in self._symptoms(line) if metric in _LATE]
        sources = [self.graph[a] for a in sorted(line) if self.graph[a].kind == "source"]
        timed = [s.label for s in sources if s.id in self.readings and self.readings[s.id].timed]
        if late or not sources:
            return _unless(late, "it has no source, and changes with the code alone")
        if not timed:
            return "no_data", 0, "no source of it shows when rows are due"
        return "pass", 1, f"{listed(timed)} loaded on time"

    def _test_results(self, id: str, reading: Reading) -> Result:
        tests = self.graph.tests_of(id)
        ran = [reading.tests[test.id] for test in tests if test.id in reading.tests]
        if not (ran := [status for status in ran if status != "skipped"]):
            return "no_data", 0, "dbt's last run had none of its tests" if tests else "no dbt tests"
        passed = sum(status in ("pass", "success") for status in ran)
        return _share(passed, len(ran), "dbt tests in dbt's last run passed")

    def _upstream(self, id: str) -> Result:
        line = {id, *self.graph.ancestors(id)}
        faults = [_named(incident) for incident in self._open if incident.cause.asset in line]
        unread = sum(a not in self.readings or bool(self.readings[a].unreadable) for a in line)
        if unread and not faults:
            return "no_data", 0, f"{unread} of its tables were not measured"
        return _unless(faults, "no open incident starts here or upstream")

    def _record(self, id: str) -> Result:
        if id not in self.readings:
            return "no_data", 0, "no scan has measured it"
        past = [*map(_named, self._recent_at.get(id, ())), *self._reaching(id)]
        if not past:
            return "pass", 1, f"no incident in {RECORD_DAYS} days"
        share = max(0.0, 1 - len(past) / 4)
        return "partial" if share else "fail", share, f"{listed(past)} in {RECORD_DAYS} days"

    def _coverage(self, id: str) -> Result:
        kinds = [test.kind for test in self.graph.tests_of(id)]
        keyed = [kind for kind in kinds if "unique" in kind]
        if 0 < len(keyed) < len(kinds):
            return "pass", 1, f"{len(kinds)} dbt tests, uniqueness among them"
        if not kinds:
            return "fail", 0, "no dbt tests"
        return (
            "partial",
            0.5,
            f"no dbt test of {'anything but uniqueness' if keyed else 'uniqueness'}",
        )


def load_scorer(
    workspace: Workspace, graph: Graph, target: str | None, about: str | None = None
) -> Scorer:
    """With `about`, it holds only the incidents that bear on that asset."""
    if target is None:
        return Scorer(graph, {}, [], [])
    with workspace.store.reading() as tx:
        if about:
            near = (
                *tx.incidents(True, touching=[about], last=_MOST),
                *tx.incidents(True, touching=graph.ancestors(about), showing=True, last=_MOST),
            )
            incidents = list({incident.id: incident for incident in near}.values())
        else:
            incidents = tx.incidents(open_only=True)
        closed = tx.outlines(
            statuses=CLOSED,
            touching=[about] if about else None,
            last=_MOST if about else None,
        )
    return Scorer(
        graph,
        last_readings(workspace, target),
        [incident for incident in incidents if incident.target == target],
        [incident for incident in closed if incident.target == target],
    )


def scores(workspace: Workspace, asset: str | None = None) -> ScoresReport:
    if workspace.detached:
        graph, target, notes = workspace.graph, workspace.published.target, tuple[str, ...]()
    else:
        graph, notes = graph_with_notes(workspace)
        target = workspace.warehouse.identity
    chosen = [a for a in graph.assets.values() if a.is_table]
    if asset is not None:
        chosen = [graph.resolve(asset)]
        if not chosen[0].is_table:
            raise InputError(f"{chosen[0].id} is not a table. Ask for one that it reads.")
    scorer = load_scorer(workspace, graph, target, chosen[0].id if asset else None)
    found = [scorer.of(a.id) for a in chosen]
    found.sort(key=lambda one: (one.quality.value is None, one.quality.value, one.asset))
    unscanned = () if scorer.readings else ("Nothing is measured yet. Run `trueup scan`.",)
    with workspace.store.reading() as tx:
        return ScoresReport(scores=tuple(found), notes=(*failed_scan(tx), *notes, *unscanned))


def _is_a_fault(incident: IncidentOutline) -> bool:
    return not (incident.cause.kind in NO_FAULT or incident.is_about_cost)


def _named(incident: IncidentOutline) -> str:
    return f"{incident.id} ({incident.cause.kind})"


def _by_asset(incidents: Iterable[_Read]) -> dict[str, list[_Read]]:
    found = defaultdict(list)
    for incident in incidents:
        for id in incident.touched:
            found[id].append(incident)
    return found


def _score(has_value: bool, halved: bool, *given: tuple[str, int, Result]) -> Score:
    parts = tuple(
        Part(name=name, weight=weight, state=state, share=share, detail=detail)
        for name, weight, (state, share, detail) in given
    )
    measured = sum(part.weight for part in parts if part.is_measured)
    earned = sum(part.weight * part.share for part in parts)
    value = round((50 if halved else 100) * earned / measured) if has_value else None
    return Score(value=value, measured=measured, halved=halved, parts=parts)


def _unless(faults: list[str], otherwise: str) -> Result:
    return ("fail", 0, listed(faults)) if faults else ("pass", 1, otherwise)


def _share(part: int, whole: int, what: str) -> Result:
    return _state(part / whole), part / whole, f"{part} of {whole} {what}"


def _state(share: float) -> State:
    return "pass" if share == 1 else "partial" if share else "fail"


def _ownership(asset: Asset) -> Result:
    return ("pass", 1, listed(asset.owners)) if asset.owners else ("fail", 0, "dbt names no owner")


def _documentation(asset: Asset, reading: Reading | None) -> Result:
    described = {name.lower() for name, text in asset.column_docs.items() if text.strip()}
    names = reading.columns if reading else ()
    columns = sum(name.lower() in described for name in names)
    has_text = bool(asset.description.strip())
    share = (has_text + columns / max(len(names), 1)) / 2
    counted = f"{columns} of {len(names)} columns described" if names else "columns not measured"
    words = f"{'a' if has_text else 'no'} description; {counted}"
    return _state(share), share, words
