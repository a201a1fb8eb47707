"""Reviews the commit that a merge queue or train would merge, and sets its status."""

import re
from contextlib import suppress
from functools import partial

from trueup.core import markdown
from trueup.core.base import Progress
from trueup.core.errors import TrueupError, UnavailableError
from trueup.core.pulls import Pull
from trueup.core.tasks import Ending, Task
from trueup.features.pull_requests.authority import effective_authority
from trueup.features.pull_requests.checkouts import Source, git_host_for
from trueup.features.pull_requests.git_hosts.types import QueuedCommit
from trueup.features.review.comment import comment, verdict
from trueup.features.review.policy import with_policy
from trueup.features.review.review_task import Reporting
from trueup.features.review.settings import REVIEW
from trueup.features.review.untrusted_review import review_untrusted
from trueup.features.review.webhook import queue_objection
from trueup.tasks.attempt import MAX_ATTEMPTS
from trueup.workspace.workspace import Workspace


def perform(workspace: Workspace, task: Task, progress: Progress) -> Ending:
    queued = QueuedCommit.model_validate(task.given["queued"])
    commit = queued.commit
    if why := queue_objection(effective_authority(workspace.config), queued):
        return Ending(outcome=f"Not reviewed. {why}")
    with git_host_for(workspace, "read") as git_host:
        source, pattern = Source(workspace, git_host), git_host.queue_refs(queued.base)
        refs = source.mirror.refs(source.remote, pattern)
        own = next((ref for ref in refs if refs[ref] == commit), None)
        if not own or source.fetch(own) != commit:
            return Ending(outcome=f"Not reviewed. {commit[:8]} is in no merge queue.")
        base = source.branch(queued.base)
        policy = source.config(base)
        allowed = effective_authority(workspace.config, policy)
        if why := queue_objection(allowed, queued):
            return Ending(outcome=f"Not reviewed. On {queued.base}, {why}")
        holds = source.mirror.holds
        if holds(base, commit):
            return Ending(outcome=f"Not reviewed. {commit[:8]} is merged already.")
        ahead = [r for r, at in refs.items() if r != own and holds(commit, at)]
        unmerged = [own, *(ref for ref in ahead if not holds(base, refs[ref]))]
        pulls = [git_host.pull(_number(ref, pattern)) for ref in unmerged]
        workspace.settings = with_policy(workspace.config, policy)
        with git_host_for(workspace, "comment") as voice:
            pull = pulls[0].but(commit=commit)
            job = QueueReview(workspace, task, pull, source, git_host, voice, allowed, progress)
            return job.run(base, pulls)


def _number(ref: str, pattern: str) -> int:
    return int(re.split(r"\D", ref[pattern.index("*") :])[0])


class QueueReview(Reporting):
    """Its `pull` has the queue's commit. That pull request keeps its own review and comment."""

    def run(self, base: str, pulls: list[Pull]) -> Ending:
        if ending := self._passed_over(base):
            return ending
        self._status("pending", "Reviewing", None)
        try:
            return self._review(base, pulls)
        except Exception as error:
            # An error throws the pull request out of the queue, so it waits for the last attempt.
            if not isinstance(error, UnavailableError) or self.task.attempts >= MAX_ATTEMPTS:
                said = f"The review could not finish. {self.task.id} says why."
                with suppress(TrueupError):
                    self._status("error", said, None)
            raise

    def _review(self, base: str, pulls: list[Pull]) -> Ending:
        """Against the base's tip: what is ahead is not in the warehouse yet, nor trusted."""
        workspace, commit = self.workspace, self.pull.commit
        why_static = next(filter(None, map(self._why_static, pulls)), "")
        reads_data = REVIEW.of(workspace.settings).data and not any(p.from_fork for p in pulls)
        report = review_untrusted(
            workspace, self.source, base, commit, self.progress, reads_data, why_static
        )
        status, words = verdict(report)
        url = None
        if status != "success":
            links = (markdown.link(f"pull request {one.number}", one.url) for one in pulls)
            footer = f"Reviewed {markdown.code(commit[:8])} of the merge queue in {self.task.id}."
            footer += f" It holds {', '.join(links)}."
            body = comment(report, partial(self.reader.link, commit), "", footer)
            url = self._comment(body, "merge queue")
        outcome = f"{words[0].upper()}{words[1:]}."
        unset = self._status(status, outcome, url)
        return Ending(outcome=outcome + unset, exit_status=report.exit_status)

    def _why_static(self, pull: Pull) -> str:
        """A queue must get its status, so code that may not run is still read."""
        if pull.from_fork and not self.allowed.runs_forks:
            return f"Pull request {pull.number} comes from a fork, and `authority.forks` is off."
        return self.allowed.objection("pull_request", pull.author)
