"""A scan as the summary of a CI job, in Markdown."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from trueup.core.markdown import block, code, plain, table
from trueup.core.text import counted
from trueup.measure.wording import listed, short

if TYPE_CHECKING:
    from trueup.approve.incidents import IncidentView
    from trueup.scan.blocking import Blocking
    from trueup.scan.scan import ScanReport

_IN_FULL = 10  # incidents, which keeps it far below GitHub's 1 MiB
_FIRST_TASK = "TSK-1"


def summary(report: "ScanReport", blocked: "Blocking") -> str:
    return "\n\n".join(_parts(report, blocked)) + "\n\n"


def failure(error: Exception) -> str:
    return f"### trueup: the scan did not finish\n\n{plain(str(error)[:2000])}\n\n"


def _parts(report: "ScanReport", blocked: "Blocking") -> Iterator[str]:
    said = [counted(len(report.incidents), "open incident") if report.incidents else "no incidents"]
    said += [f"{len(report.unreadable)} not checked"] * bool(report.unreadable)
    said += ["dbt's results not read"] * bool(report.unread_results)
    yield f"### trueup: {', '.join(said)}"
    if stopping := (*blocked.incidents, *map(short, blocked.unreadable)):
        yield f"**This job fails for {plain(listed(stopping, 6))}.**"
    elif report.incidents or report.unreadable:
        yield "None of that fails this job."
    if report.task == _FIRST_TASK:
        yield "This store has no earlier scan. Unless this is the first, its state was lost."
    ordered = sorted(report.incidents, key=lambda one: one.id not in blocked.incidents)
    for incident in ordered[:_IN_FULL]:
        yield from _incident(incident)
    if rest := ordered[_IN_FULL:]:
        rows = ([one.id, one.severity or "", plain(one.summary[:300])] for one in rest)
        yield table(["Also open", "Severity", "Summary"], rows)
    if report.resolved:
        yield f"Resolved: {', '.join(report.resolved)}."
    if report.unreadable:
        rows = ([code(short(id)), plain(why[:300])] for id, why in report.unreadable.items())
        yield table(["Not checked", "Why"], rows)
    yield from (plain(note[:600]) for note in report.notes[:10])
    facts = f"{counted(report.assets, 'asset')} on {report.target}. Coverage: {report.coverage}"
    yield f"<sub>{plain(facts)}</sub>"


def _incident(incident: "IncidentView") -> Iterator[str]:
    cause = incident.cause
    place = ".".join(filter(None, (short(cause.asset), cause.column)))
    readers = (one for one in incident.affected if one.kind not in ("model", "snapshot"))
    facts = {
        "Severity": incident.severity and plain(f"{incident.severity}: {incident.severity_reason}"),
        "Status": incident.status.replace("_", " "),
        "Cause": f"{code(cause.kind)} in {code(place)}",
        "Damage": plain("; ".join(f"{short(one.asset)}: {one}" for one in incident.damage[:6])),
        "Reaches": listed((code(short(one.asset)) for one in readers), 8),
        "Note": plain(" ".join(incident.notes)[:600]),
    } | {one.id: plain(one.title) for one in incident.proposals}
    yield f"#### {incident.id}: {plain(incident.summary[:300])}"
    yield "\n".join(f"- **{label}:** {text}" for label, text in facts.items() if text)
    yield from (block(one.diff, "diff") for one in incident.proposals[:1] if one.diff)
