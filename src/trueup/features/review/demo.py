"""The review that `trueup demo` shows."""

from collections.abc import Callable
from functools import partial

from trueup.cli.common import Cli
from trueup.core.base import Progress, quiet
from trueup.core.pulls import PullRecord
from trueup.demo.estates import Estate
from trueup.demo.history import on_branch
from trueup.demo.story import Branch
from trueup.demo.tour import opened
from trueup.features.review.branch_review import review_branch
from trueup.features.review.commands import show
from trueup.features.review.comment import verdict
from trueup.features.review.review import Review


def play(estate: Estate, progress: Progress) -> Callable[[Cli], None] | None:
    """Reviews the story's branch, and keeps that for the page. Gives what prints it."""
    if not (branch := estate.story.branch):
        return None
    progress(f"Reviewing a colleague's branch, {branch.name}")
    with on_branch(estate.folder, branch), opened(estate) as workspace:
        report = review_branch(workspace, "main", "local", quiet, reads_data=True)
        words = verdict(report)[1]
        record = PullRecord(
            key=f"review {branch.name}",
            role="reviewed",
            title=branch.subject,
            outcome=f"{words[0].upper()}{words[1:]}.",
            review=report.model_dump(mode="json"),
        )
        with workspace.store.transaction() as tx:
            tx.save_pull(record)
    return partial(_tell, estate.name, branch, report)


def _tell(project: str, branch: Branch, report: Review, cli: Cli) -> None:
    cli.say((f"A review of the branch {branch.name}: {branch.subject}", "bold underline"))
    cli.say(("trueup review --base main", "italic"))
    show(cli, report)
    cli.say(f"The workspace has this review under Pull requests, in the project {project}.")
