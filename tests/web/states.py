"""Brings the shop's incident into each state that an owner can find it in, with long names."""

from control.shop import ASSET, COMPLETE, REPLACE, SAVE

from trueup.core.incidents import Affected, Cause, Damage

LONG = "consolidated_customer_subscription_payment_reconciliation_daily"
SYNC = f"exposure.shop.{LONG}_sync"
TITLE = f"Resolve the new keys of raw_billing_platform.{LONG}.external_account_reference in {LONG}"
SUMMARY = f"raw_billing_platform.{LONG} is 18.7% short, and the join in int_{LONG} drops the rest"


def open_incident(shop):
    """INC-1, with no fix yet, and PRP-1 to hold a sync."""
    hold = f"Hold {LONG}_sync before 06:00 (finance-operations@example.com)"
    shop.propose(kind="hold_sync", title=hold, assets=(SYNC,), plan=None, rehearsal=None)
    rewrite(
        shop,
        status="open",
        summary=SUMMARY,
        severity="critical",
        severity_reason="a sync sends it on within the day",
        cause=Cause(kind="unknown", asset=ASSET, column="external_billing_account_reference_key"),
        damage=tuple(
            Damage(asset=f"model.shop.int_{LONG}", measure=measure, actual=8e6, expected=1e7)
            for measure in ("rows", "gross_amount_in_reporting_currency", "fee")
        ),
        affected=(Affected(asset=SYNC, kind="sync", deadline="06:00"),),
    )


def rewrite(shop, **changes):
    with shop.open() as workspace, workspace.store.transaction() as tx:
        tx.save_incident(tx.incident("INC-1").but(**changes))


def every_state(shop, trueup):
    """Yields what the state is called, words of its next step, and its first button."""
    open_incident(shop)
    yield "open", f"Hold {LONG}_sync before 06:00", "I have done it"
    shop.propose(title=TITLE, plan=shop.plan(checks=(COMPLETE.but(low=99),)))
    rewrite(shop, status="awaiting_approval")
    yield "awaiting approval", "Approve or reject PRP-2", "Review the fix"
    trueup("stop")
    yield "awaiting approval", "trueup is stopped", "Open the stop switch"
    trueup("resume")
    trueup("approve PRP-2")
    yield "repairing", "no worker", "Follow the run"
    trueup("approve PRP-2 --wait", 1)
    yield "open", "PRP-2 did not pass", "Scan now"
    trueup(f"reject {shop.propose(title=TITLE)}")
    yield "open", "PRP-3 was rejected", "Offer PRP-3 again"
    trueup(f"approve {shop.propose_edits()}")
    yield "awaiting merge", "Commit them, then scan", "Scan now"
    trueup("undo PRP-4")
    yield "open", "Scan, to see what is wrong", "Scan now"
    trueup("approve PRP-1")
    plan = shop.plan(steps=(SAVE.but(backup=SAVE.backup.but(name="again")), REPLACE))
    trueup(f"approve {shop.propose(title=TITLE, plan=plan)} --wait")
    yield "resolved", f"Release {LONG}_sync", "I have released it"
    trueup("undo PRP-1")
    yield "resolved", "Nothing is left to do", None
    for command, state in (("dismiss", "dismissed"), ("accept", "accepted")):
        trueup("reopen INC-1")
        yield "open", "Scan, to judge it afresh", "Scan now"
        rewrite(shop)  # as a scan does
        yield "open", "Correct the cause, then scan", "Scan now"
        trueup(f"{command} INC-1")
        yield state, "Nothing is left to do", None
