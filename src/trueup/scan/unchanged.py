"""Passes over the assets that an earlier scan found well, if nothing about them has changed since.

That means their rows and those of all that they are made from, the code, the settings, the day, and
which days are due. Whether a source has fallen silent is asked every time.
"""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from trueup.catalog.monitor_readings import Reading
from trueup.core.base import Frozen, utc_now
from trueup.detect.freshness import freshness
from trueup.detect.observe import Observation
from trueup.measure.arrival import next_settling
from trueup.measure.borrowed_time import BorrowedTime
from trueup.measure.dated import with_time
from trueup.measure.failures import MEASURE_ERRORS, describe_error
from trueup.measure.findings import Finding
from trueup.measure.lab import Lab
from trueup.measure.shelf import recall, shelve
from trueup.measure.versions import joined, version_of
from trueup.scan.notes import SetAside, finding_notes, set_aside

_SLOT = "verdicts"


class Verdict(Frozen):
    since: datetime
    until: datetime
    versions: dict[str, str]  # its own, and those of other tables that it is measured by
    memory: str  # what that scan left in the store
    young: bool
    reading: Reading
    set_aside: tuple[SetAside, ...]
    notes: tuple[str, ...]


class Unchanged:
    def __init__(self, lab: Lab, stored: Mapping[str, Any]) -> None:
        """`stored` is the store's memory of each asset."""
        self._lab, self._stored = lab, stored
        self._versions: dict[str, str | None] = {}
        self._basis = _basis(lab)
        self._written: dict[str, str] = recall(lab, _SLOT, self._basis) or {}
        self.verdicts: dict[str, Verdict] = {}

    def among(self, assets: list[str]) -> dict[str, Observation]:
        """Those of `assets`, parents first, that need no measuring."""
        lab, graph = self._lab, self._lab.graph
        found = dict(zip(assets, lab.each(self._standing, assets), strict=True))
        needed: set[str] = set()  # since a symptom below may be put down to one of theirs
        for id in reversed(graph.assets):
            verdict = found.get(id)
            if verdict and not (verdict.set_aside and id in needed):
                self.verdicts[id] = verdict
            if id in needed or (id in found and id not in self.verdicts):
                needed.update(graph[id].parents)
        return {
            id: Observation(young=[id] * verdict.young, memory={id: lab.remembered(id)})
            for id, verdict in self.verdicts.items()
        }

    @property
    def readings(self) -> dict[str, Reading]:
        now = utc_now()
        return {id: verdict.reading.but(at=now) for id, verdict in self.verdicts.items()}

    def keep(
        self, seen: Observation, findings: list[Finding], readings: Mapping[str, Reading]
    ) -> None:
        lab, own = self._lab, dict[str, list[Finding]]()
        for finding in findings:
            for id in {finding.cause.asset, *(symptom.asset for symptom in finding.symptoms)}:
                own.setdefault(id, []).append(finding)
        written = {id: self._written[id] for id in self.verdicts}
        for id in (seen.memory.keys() & readings.keys()) - written.keys():
            reading, found = readings[id], own.get(id, [])
            # A second scan can judge more than the first, but for a dated model.
            is_settled = id in self._stored or not (
                lab.is_root(id)
                or found
                or reading.history != "days"
                or lab.graph[id].is_incremental
            )
            is_well = not reading.unreadable and all(f.harmless and not f.pending for f in found)
            if not (is_settled and is_well):
                continue
            try:
                if not (versions := self._measured_by(id)):
                    continue
                until = next_settling(lab, id)
            except MEASURE_ERRORS as error:
                describe_error(error)  # it was judged, and is only measured again next time
                continue
            written[id] = Verdict(
                since=lab.options.now,
                until=until,
                versions=versions,
                memory=_digest(seen.memory[id].model_dump(mode="json", exclude_defaults=True)),
                young=id in seen.young,
                reading=reading,
                set_aside=[one for one in set_aside(found) if one.symptom.asset == id],
                notes=finding_notes(found),
            ).model_dump_json(exclude_defaults=True)
        if written != self._written:
            shelve(lab, _SLOT, self._basis, written)

    def _standing(self, id: str) -> Verdict | None:
        lab = self._lab
        if id not in self._written or id not in self._stored:
            return None
        verdict = Verdict.model_validate_json(self._written[id])
        try:
            stands = (
                verdict.since <= lab.options.now < verdict.until
                and all(self._version(other) == then for other, then in verdict.versions.items())
                and verdict.memory == _digest(self._stored[id])
                and not (lab.graph[id].kind == "source" and any(freshness(lab, id)))
            )
        except MEASURE_ERRORS:
            return None  # measuring it will say why
        return verdict if stands else None

    def _measured_by(self, id: str) -> dict[str, str] | None:
        lab = self._lab
        if self._version(id) is None:
            return None
        table = with_time(lab, id)
        others = [id, table.follows, isinstance(table.event, BorrowedTime) and table.event.parent]
        others += [
            p for t in lab.graph.tests_of(id) if t.kind == "relationships" for p in t.parents
        ]
        versions = {other: self._version(other) or "" for other in others if other}
        return versions if all(versions.values()) else None

    def _version(self, id: str) -> str | None:
        """Of an asset and all that it is made from."""
        lab, known, pending = self._lab, self._versions, [id]
        while pending:  # without recursion, since chains of models can be long
            asset = lab.graph[pending[-1]]
            parents = [parent for parent in asset.parents if lab.graph[parent].is_table]
            if waiting := [parent for parent in parents if parent not in known]:
                pending += waiting
            elif pending.pop() not in known:
                code = version_of(lab, asset.id, "sql") if asset.holds_rows and asset.sql else ""
                known[asset.id] = joined(version_of(lab, asset.id), code, *map(known.get, parents))
        return known[id]


def _basis(lab: Lab) -> str:
    options, graph = lab.options, lab.graph
    code = [asset.model_dump_json(exclude={"origin"}) for asset in graph.assets.values()]
    tests = sorted((t.id, t.kind, str(t.column), str(t.where)) for t in graph.tests.values())
    closed = sorted((str(monitor), sorted(days)) for monitor, days in options.closed_days.items())
    results = sorted((result.node, result.status) for result in options.results)
    clock = (lab.today, lab.watch_from, options.resting, options.zone, options.history_days)
    settings = (options.holidays, options.min_group_size, options.assets, options.accepted)
    return joined(code, tests, closed, results, clock, repr(settings), sorted(lab.world.live)) or ""


def _digest(memory: object) -> str:
    return joined(json.dumps(memory, sort_keys=True)) or ""
