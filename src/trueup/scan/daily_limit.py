"""What a scan does and says when it meets the limit for a day."""

from collections.abc import Mapping

from trueup.connectors.warehouses.metered import DAILY_LIMITS, limit_in
from trueup.measure.findings import Update
from trueup.measure.wording import listed, short
from trueup.scan.usage import Ledger

EVERYTHING = "the warehouse"  # stands for all assets, where not even their metadata could be read


def _is_daily(reason: str) -> bool:
    return limit_in(reason) in DAILY_LIMITS


def left_out(unreadable: Mapping[str, str]) -> list[str]:
    return [asset for asset, why in unreadable.items() if _is_daily(why)]


def unless_cut_short(updates: list[Update], unreadable: dict[str, str]) -> list[Update]:
    """An open incident that could not be looked at in full stays as it is, with its proposals.

    Otherwise they would be withdrawn each evening, and announced again after midnight. A fix
    that could not be rehearsed is added to `unreadable`.
    """
    left = set(left_out(unreadable))

    def is_cut_short(update: Update) -> bool:
        incident = update.incident
        of_code = incident.cause.kind == "code_change" and "recent commits" in left
        return of_code or bool(left & incident.shows_in) or any(map(_is_daily, incident.notes))

    for incident in (update.incident for update in updates if update.incident.id):
        if why := next(filter(_is_daily, incident.notes), None):
            unreadable[f"the fix for {incident.id}"] = why
    return [update for update in updates if not (update.incident.id and is_cut_short(update))]


def limit_notes(ledger: Ledger, left: tuple[str, ...]) -> list[str]:
    if not left:
        return []
    what = "Nothing was measured"
    if left != (EVERYTHING,):
        what = f"Not measured in full: {listed(map(short, left), most=10)}"
    return [
        f"Scans may use {' and '.join(ledger.limits)} in a day, and too little is left after "
        f"{ledger.today()}. {what}. Open incidents there stay as they are. Scans go on after "
        "midnight UTC, or once you raise the limit in trueup.yml."
    ]
