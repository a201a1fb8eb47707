"""Commands go through the operations, and what only a command may ask for is not served."""

import ast
from pathlib import Path

import pytest

import trueup
from trueup.cli.common import Cli
from trueup.core.errors import InputError
from trueup.operations import all_operations
from trueup.operations.declare import Paged, operation

SOURCE = Path(trueup.__file__).parent
# These concern this process or this machine's files, and not a project's records.
LOCAL = {"common", "demo", "doctor", "init", "keys", "serve", "worker", "drill"}
DIRECT = {
    # The same, for commands that share a module with others.
    "admin.store_backup",
    "connectors.dbt.process.warm_up",
    "features.datahub.relay",
    "features.review.branch_review",
    "receipts.verify_file",
    "scan.replay_series",
    # They read the command's input.
    "connectors.openlineage",
    "connectors.spreadsheets",
    "features.assistant.skills.read_skill_files",
    "features.datahub.write_requests.MAX_TEXT",
    "features.migrations.change_sql.ColumnChange",
    "features.notifications.settings",
    "scan.offered_fixes.MAX_BYTES",
    "scan.posted_metrics.read_lines",
    # They follow a task that an operation has queued.
    "approve.run_plan.outcome_of",
    "store.records.number_of",
    "tasks.attempt.run_or_wait",
    # They word an answer.
    "approve.headlines",
    "approve.next_step",
    "features.metrics.questions.Answer",
    "features.review.comment",
    "features.review.review",
    "features.review.wording",
    "measure.failures.BUG",
    "measure.wording",
    "receipts.export",
    "receipts.wording",
}


def imported(tree):
    for top in (top for top in tree.body if not isinstance(top, ast.If)):  # not for types alone
        for node in ast.walk(top):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("trueup"):
                yield from (f"{node.module}.{n.name}".removeprefix("trueup.") for n in node.names)


def test_commands_reach_the_logic_only_through_operations():
    files = {file.stem: file for file in SOURCE.glob("cli/*.py")}
    files |= {file.parent.name + "/": file for file in SOURCE.glob("features/*/commands.py")}
    wrong, used = [], set()
    for name, file in files.items():
        if name.rstrip("/") in LOCAL:
            continue
        text = file.read_text()
        wrong += [(name, one) for one in ("workspace.store", ".require(") if one in text]
        for one in imported(ast.parse(text)):
            parts = one.split(".")
            used |= (allowed := {a for a in DIRECT if f"{one}.".startswith(f"{a}.")})
            if not (
                allowed or parts[0] in ("cli", "core") or {"operations", "commands"} & {*parts}
            ):
                wrong.append((name, one))
    assert not wrong
    assert used == DIRECT


@operation(None, scope="its own")
def echo(workspace, given: Paged, progress, wait=False):
    progress("working")
    return given.limit, wait


def test_options_and_uncapped_arguments_are_for_commands_alone(capsys):
    cli = Cli()
    cli.workspace = None
    assert cli.ask(echo, {"limit": 5_000}, wait=True) == cli.document == (5_000, True)
    assert capsys.readouterr().err == "working\n"
    assert "echo" not in all_operations()
    for given in ({"wait": True}, {"limit": 5_000}):
        with pytest.raises(InputError, match=next(iter(given))):
            echo.invoke(None, given)
