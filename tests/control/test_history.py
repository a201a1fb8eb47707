"""What a scan still knows of a closed incident, which it no longer loads whole."""

from control.shop import ASSET, EDITS

from trueup.core.base import utc_now
from trueup.core.incidents import Cause, Incident, Symptom
from trueup.graph.graph import Graph
from trueup.measure.findings import Finding
from trueup.measure.lab import Lab, Options
from trueup.scan.tracking import Tracker
from trueup.workspace.project_code import ProjectCode
from trueup.workspace.scan_history import load_history


def test_a_resolved_incidents_fix_is_known_for_as_long_as_it_is_in_the_files(shop):
    cause = Cause(kind="unit_change", asset=ASSET, column="amount", since=utc_now())
    symptoms = (Symptom(asset=ASSET, metric="typical_value", observed=100, expected=1),)
    incident = Incident(status="resolved", summary="cents", symptoms=symptoms, cause=cause)
    with shop.open() as workspace:
        with workspace.store.transaction() as tx:
            tx.save_incident(incident.but(target=workspace.warehouse.identity))
        shop.propose_edits()
        past = load_history(workspace)
        assert (past.incidents, past.fixes()) == ([], [list(EDITS)])

        def is_mended(cause):
            lab = Lab(Graph("shop", [], []), workspace.warehouse, Options(utc_now()))
            tracker = Tracker(workspace, lab, ProjectCode(workspace, utc_now()), past)
            return tracker.is_mended(Finding(cause, "cents", symptoms=symptoms))

        assert not is_mended(cause)
        (shop.folder / EDITS[0].path).write_bytes(EDITS[0].after.encode())
        assert is_mended(cause) and not is_mended(cause.but(since=utc_now()))
