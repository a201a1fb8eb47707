"""Names an incident in a few words that stay true after it is closed."""

from trueup.core.incidents import CLOSED, Cause, CauseKind, IncidentOutline
from trueup.measure.wording import short

_LONGEST = 44  # characters of a name, which keeps a headline to three lines of a phone
_HEADLINES: dict[CauseKind, str] = {
    "stale_source": "No new rows in {}",
    "partial_load": "Rows missing from {}",
    "early_run": "Run of {} on incomplete input",
    "run_failure": "Failed run of {}",
    "duplicate_rows": "Repeated rows in {}",
    "format_change": "New format in {}",
    "missing_keys": "Keys missing from {}",
    "null_surge": "Surge of nulls in {}",
    "new_value": "New value in {}",
    "unit_change": "Change of unit in {}",
    "wrong_values": "Wrong values in {}",
    "restated": "Old rows changed in {}",
    "stale_rows": "Outdated rows in {}",
    "time_shift": "Shifted times in {}",
    "schema_change": "Schema change in {}",
    "code_change": "Code change in {}",
    "real_change": "Real change in {}",
    "cost_jump": "Jump in the cost of {}",
    "input_drift": "Drift in {}",
    "unknown": "Unexplained change in {}",
}


def headline(cause: Cause) -> str:
    table = short(cause.asset)
    if cause.asset.startswith("source."):
        table = table.split(".", 1)[-1]
    name = f"{table}.{cause.column}" if cause.column else table
    name = name if len(name) <= _LONGEST else table
    if len(name) > _LONGEST:  # long names tend to differ at their ends
        name = f"{name[: _LONGEST // 2]}\N{HORIZONTAL ELLIPSIS}{name[1 - _LONGEST // 2 :]}"
    return _HEADLINES[cause.kind].format(name)


def description(incident: IncidentOutline) -> str:
    """One line for a list or a message. A summary is in the present tense, so closing ends it."""
    return headline(incident.cause) if incident.status in CLOSED else incident.summary
