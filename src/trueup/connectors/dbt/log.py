"""Reading dbt's structured log. Nothing leaves it with a secret or a table value."""

import json
import os
import re
from dataclasses import dataclass, field
from typing import Any

from trueup.connectors.dbt.profile import Profile

# What a macro logs or prints is often rows, of which masking would leave only noise.
_UNSHOWN = ("MainStackTrace", "JinjaLogInfo", "JinjaLogWarning", "PrintEvent")
NO_DATABASE = f"{os.devnull}/unconnected"  # a folder in which DuckDB can open no file
UNCONNECTED = "dbt was given no connection"
_NEEDS_CONNECTION = ("connection never acquired", "Introspective queries are disabled", NO_DATABASE)
_LEVEL_AND_CODE = re.compile(r"^\[\w+\] \[\w+ \(dbt\d+\)\]: ")  # before a message of dbt 2


@dataclass
class Outcome:
    ok: bool = False
    message: str = ""
    errors: dict[str, str] = field(default_factory=dict)  # by node
    queried: bool = False  # whether dbt sent the warehouse any SQL
    ended: bool = False  # whether dbt lived to report its end
    by_dbt_2: bool = False


def read_log(log: str, status: int | None, profile: Profile) -> Outcome:
    """Without an exit status, which only dbt's parent gets, dbt's own last word decides."""
    outcome = Outcome(ok=status == 0)
    problems, plain, by_node = [], [], dict[str, str]()
    for line in log.split("\n"):
        if not (event := _event(line)):
            plain.append(line)  # a usage error or a crash
            continue
        info, data = event
        result = data.get("run_result") or {}
        node = (data.get("node_info") or {}).get("unique_id", "")
        if info["name"] == "MainReportVersion":
            outcome.by_dbt_2 = not re.match(r"\D*[01]\.", str(data.get("version", "1.")))
        elif info["name"] == "SQLQuery":
            outcome.queried = True
        elif info["name"] == "CommandCompleted":
            outcome.ended = True
            outcome.ok |= status is None and bool(data.get("success"))
        elif info["name"] == "NodeFinished" and result.get("status") == "error":
            why = result.get("message") or by_node.get(node) or "error"  # dbt 2 logs it earlier
            is_unconnected = any(mark in why for mark in _NEEDS_CONNECTION)
            outcome.errors[node] = UNCONNECTED if is_unconnected else profile.safe(why)
        elif info["level"] == "error" and info["name"] != "MainStackTrace":
            problems.append(info["msg"].removeprefix("Encountered an error:"))
            by_node.setdefault(node, problems[-1])
    # dbt 2 logs a statement once it has ended, so one may have been under way.
    outcome.queried |= outcome.by_dbt_2 and not outcome.ended
    fatal = profile.safe("\n".join(problems or plain[-10:]))
    silent = "it was interrupted" if status is None else f"exit status {status}"
    outcome.message = "\n".join(outcome.errors.values()) or fatal or silent
    return outcome


def readable(line: str, profile: Profile) -> list[str]:
    """What a person who ran dbt would have seen of this line of the log."""
    event = _event(line)
    if not event or event[0]["level"] == "debug" or event[0]["name"] in _UNSHOWN:
        return []
    return [text for text in profile.safe(event[0].get("msg", "")).splitlines() if text]


def _event(line: str) -> tuple[dict[str, Any], dict[str, Any]] | None:
    try:
        # A wrapper or a hook may have left the line before without its end.
        event = json.loads(line[max(line.find('{"'), 0) :])
        info = event["info"] | {"msg": _LEVEL_AND_CODE.sub("", event["info"].get("msg") or "")}
        return info, event.get("data") or {}
    except (AttributeError, ValueError, KeyError, TypeError):
        return None
