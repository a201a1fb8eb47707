"""Finds models whose cost has jumped and the commit behind it, and keeps an incident for each."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from statistics import mean, median

from trueup.core.assets import Commit
from trueup.core.incidents import CLOSED, Cause, Chart, Evidence, Incident, Symptom
from trueup.core.series import Point
from trueup.features.spend.history.base import History
from trueup.features.spend.ledger import Ledger
from trueup.features.spend.settings import SpendSettings
from trueup.features.spend.types import Counter, Day, Unit
from trueup.graph.graph import Graph
from trueup.measure.findings import Update
from trueup.measure.wording import days_in_words, figure
from trueup.scan.record import save_update
from trueup.sql.time import DAY, midnight
from trueup.workspace.project_code import ProjectCode
from trueup.workspace.scan_history import for_target
from trueup.workspace.workspace import Workspace

METRIC = "cost"
LEARNS = 7  # days, so that a weekly run has been seen
_REMEMBERS = 28
_DEPLOYED_WITHIN = timedelta(days=3)
_MORE = 1.5  # times the usual
_NOTHING = Counter(0, 0)


@dataclass(frozen=True)
class Jump:
    asset: str
    days: tuple[date, ...]
    points: tuple[Point, ...]  # in the ledger's small unit
    worst: Point
    queries: int  # on the worst day
    usual_queries: float
    dearer: float  # what a statement costs on its days, over what one did
    counted_to: datetime | None  # of its first day


class Watch:
    def __init__(
        self, days: Mapping[date, Day], settled: date, settings: SpendSettings, unit: Unit
    ) -> None:
        """Days after `settled` are incomplete: they can show a jump, and never its end."""
        self._days, self._settled = dict(sorted(days.items())), settled
        self._ratio = settings.jump_ratio
        floor = unit.floor if settings.jump_floor is None else settings.jump_floor
        whole = [one.total for day, one in self._days.items() if day <= settled]
        self._least = max(floor * unit.per, settings.jump_share * median(whole or [0]))
        self.is_learning = len(whole) < LEARNS

    def jump(self, asset_id: str, accepted: Collection[date] = ()) -> Jump | None:
        """The one that lasts. Its own days never become what later ones are compared with."""
        normal: dict[date, Counter] = {}
        points: list[Point] = []
        high: list[Point] = []
        for day, one in self._days.items():
            counter = one.assets.get(asset_id, _NOTHING)
            if day in accepted:
                normal, high = {}, []
            point = self._judged(day, counter.used, normal)
            if point.anomalous:
                high.append(point)
            elif day > self._settled:
                continue
            else:
                high = []
                if normal or counter.used:  # a new model's first days are no jump from nothing
                    normal[day] = counter
            points.append(point)
        if not high:
            return None
        worst = max(high, key=lambda point: point.value)
        # Sums, since a reading that is spread over days leaves some with cost and no statement.
        before = [c for c in normal.values() if c.used][-_REMEMBERS:]
        during = [self._days[point.time].assets[asset_id] for point in high]
        return Jump(
            asset=asset_id,
            days=tuple(point.time for point in high),
            points=tuple(points),
            worst=worst,
            queries=self._days[worst.time].assets[asset_id].queries,
            usual_queries=mean(c.queries for c in before),
            dearer=_each(during) / _each(before),
            counted_to=self._days[high[0].time].counted_to,
        )

    def _judged(self, day: date, used: int, normal: Mapping[date, Counter]) -> Point:
        if len(normal) < LEARNS:
            return Point(time=day, value=used)
        recent = list(normal)[-_REMEMBERS:]
        alike = [normal[d].used for d in recent if d.weekday() == day.weekday()]
        usual = max(median(normal[d].used for d in recent), median(alike or [0]))
        # One that runs now and then is compared with its runs, and not with the days between.
        usual = usual or median([c.used for c in normal.values() if c.used])
        high = max(usual * self._ratio, usual + self._least)
        return Point(time=day, value=used, expected=usual, low=0, high=high)


def _each(days: Sequence[Counter]) -> float:
    return sum(c.used for c in days) / max(sum(c.queries for c in days), 1)


def incident_of(
    jump: Jump, graph: Graph, commits: Sequence[Commit], unit: Unit, zone: str, sql: str
) -> Incident:
    label, worst = graph[jump.asset].label, jump.worst
    usual = worst.expected or 0
    rise = f"{unit.words(worst.value)} on {worst.time}, against a usual {unit.words(usual)}"
    evidence = [
        Evidence(
            claim=f"By the query history, {label} and its tests cost {rise}",
            sql=sql,
            result=((str(worst.time), worst.value / unit.per, usual / unit.per, unit.name),),
        ),
        Evidence(
            claim=_statements(jump),
            sql="",
            result=((jump.queries, jump.usual_queries),),
        ),
    ]
    commit, file = _lined_up(jump, graph, commits, zone)
    if commit:
        claim = f"Commit {commit.sha[:8]} by {commit.author} changed {file} just before"
        evidence.append(Evidence(claim=f"{claim}: {commit.subject}", sql="", result=()))
    no_commit = f"a commit to its code in the {_DEPLOYED_WITHIN.days} days before"
    symptom = Symptom(
        asset=jump.asset,
        metric=METRIC,
        observed=worst.value / unit.per,
        expected=usual / unit.per,
        high=(worst.high or 0) / unit.per,
        days=jump.days,
        detail=f"{label} cost more than usual on {days_in_words(jump.days)}",
    )
    points = tuple(_in_unit(point, unit) for point in jump.points)
    return Incident(
        summary=f"{label} cost {rise}" + (f", after commit {commit.sha[:8]}" if commit else ""),
        symptoms=(symptom,),
        cause=Cause(
            kind="cost_jump",
            asset=jump.asset,
            since=midnight(jump.days[0], zone),
            commit=commit.sha if commit else None,
            file=file,
            evidence=tuple(evidence),
            ruled_out=() if commit else (no_commit,),
        ),
        days=jump.days,
        charts=(
            Chart(
                asset=jump.asset, title=f"Cost of {label}, {unit.name}", unit="value", points=points
            ),
        ),
        notes=("`trueup spend --savings` drafts the savings that pass a rehearsal.",),
    )


def _statements(jump: Jump) -> str:
    ran, usual = f"{jump.queries:,} statements ran", round(jump.usual_queries, 1)
    if not usual:  # days with a cost and no statement, which only spreading a reading makes
        return f"{ran}. Earlier readings were too far apart to tell how many is usual"
    oftener = jump.queries > _MORE * jump.usual_queries
    how = ["it runs more often"] * oftener
    how += ["each one costs more"] * (jump.dearer > _MORE or not oftener)
    return f"{ran}, against a usual {figure(usual)}, so {' and '.join(how)}"


def _in_unit(point: Point, unit: Unit) -> Point:
    given = {name: getattr(point, name) for name in ("value", "expected", "high")}
    return point.but(**{name: v / unit.per for name, v in given.items() if v is not None})


def _lined_up(
    jump: Jump, graph: Graph, commits: Sequence[Commit], zone: str
) -> tuple[Commit | None, str | None]:
    """Its own code comes first, then that of the views whose work is done in its queries."""
    start = midnight(jump.days[0], zone)
    # A reading is spread back to the one before, so a rise can show a day before its commit.
    end = max(start + DAY, jump.counted_to or start)
    near = [c for c in commits if start - _DEPLOYED_WITHIN <= c.at < end]
    asset = graph[jump.asset]
    within = [asset]
    for one in within:
        parents = (graph[parent] for parent in one.parents)
        within += [p for p in parents if p.kind == "model" and not p.holds_rows and p not in within]
    files = [path for one in within for path in (one.path, *one.macro_paths)]
    files += [asset.yaml_path, *(test.path for test in graph.tests_of(asset.id))]
    return next(((c, file) for file in files for c in near if file in c.paths), (None, None))


_MAX_COMMITS = 500
_SAME_SIZE = 1.5  # times what a dismissed jump cost


def follow_jumps(
    workspace: Workspace, history: History, ledger: Ledger, unit: Unit
) -> tuple[list[Incident], list[str]]:
    """The incidents as they now stand, and notes."""
    graph, target, now = workspace.graph, history.warehouse.identity, ledger.cursor.at
    watch = Watch(ledger.days, history.day_of(now - history.latency) - DAY, history.settings, unit)
    with workspace.store.reading() as tx:
        past = tx.incidents(
            ids=[i.id for i in tx.outlines() if i.target == target and i.is_about_cost]
        )
        accepted = tx.recall(for_target("accepted", target))
    still = {incident.cause.asset: incident for incident in past if incident.status not in CLOSED}
    dismissed = {
        (i.cause.asset, day): i.symptoms[0].observed or 0
        for i in past
        if i.status == "dismissed"
        for day in i.days
    }
    updates = []
    for id in sorted({id for one in ledger.days.values() for id in one.assets if id in graph}):
        normals = accepted.get(Symptom(asset=id, metric=METRIC).monitor, ())
        jump = watch.jump(id, [date.fromisoformat(day) for day in normals])
        if not jump or _is_unwatched(workspace, id):
            continue
        if jump.worst.value / unit.per <= _SAME_SIZE * dismissed.get((id, jump.days[0]), 0):
            continue
        since = midnight(jump.days[0], history.zone) - timedelta(days=7)
        commits = workspace.git.commits(since, _MAX_COMMITS)
        incident = incident_of(jump, graph, commits, unit, history.zone, history.sql)
        incident = incident.but(target=target, opened_at=now)
        if earlier := still.pop(id, None):
            incident = incident.but(id=earlier.id, opened_at=earlier.opened_at)
        updates.append(incident)
    for id, incident in still.items():
        why = "Its cost is in the usual range again." if id in graph else "It is no longer built."
        updates.append(incident.but(status="resolved", resolution=why, notes=()))
    code = ProjectCode(workspace, now)
    with workspace.store.transaction() as tx:
        saved = [save_update(workspace, tx, Update(incident), code) for incident in updates]
    return saved, [f"Jumps are looked for after {LEARNS} whole days."] * watch.is_learning


def _is_unwatched(workspace: Workspace, asset_id: str) -> bool:
    return any(domain.level == 0 for domain in workspace.domains_of([asset_id]).values())
