"""The review task: from a pull request's number to its comment, its status and its repair."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol, runtime_checkable

from trueup.core import markdown
from trueup.core.base import Progress
from trueup.core.errors import NotFoundError, RefusedError, TrueupError, UnavailableError
from trueup.core.pulls import Offer, Pull
from trueup.core.tasks import Ending, Task
from trueup.features.pull_requests.authority import EffectiveAuthority, effective_authority
from trueup.features.pull_requests.checkouts import Source, git_host_for
from trueup.features.pull_requests.git_hosts.mirror import Mirror
from trueup.features.pull_requests.git_hosts.types import GitHost, Status
from trueup.features.pull_requests.opening import BRANCHES, keep, open_pull
from trueup.features.pull_requests.sandbox import passed, try_edits
from trueup.features.pull_requests.states import note_state
from trueup.features.review.comment import comment, verdict
from trueup.features.review.policy import with_policy
from trueup.features.review.review import Review
from trueup.features.review.settings import REVIEW
from trueup.features.review.untrusted_review import review_untrusted
from trueup.features.review.webhook import review_of, save_review
from trueup.measure.wording import listed
from trueup.workspace.workspace import Workspace


@dataclass(frozen=True)
class Merge:
    pull: Pull
    base: str  # the tip of its base
    commit: str  # to review: a merge that only the mirror holds, or else the pull request's own
    note: str = ""
    # Paths from the repository's root that are not as the branch has them, or as the base has.
    unlike_branch: frozenset[str] = frozenset()
    unlike_base: frozenset[str] = frozenset()

    def link(self, git_host: GitHost, path: str, line: int | None) -> str:
        """The host has no copy of a file that both sides have changed, and so not its lines."""
        if path not in self.unlike_branch:
            return git_host.link(self.pull.commit, path, line)
        if path not in self.unlike_base:
            return git_host.link(self.base, path, line)
        return git_host.link(self.pull.commit, path, None)


def merge_of(mirror: Mirror, pull: Pull, base: str) -> Merge:
    if mirror.holds(pull.commit, base):
        return Merge(pull, base, pull.commit)
    if not (commit := mirror.merged(base, pull.commit)):
        note = (
            f"It conflicts with {pull.base}, or the worker's git is older than 2.38. So it was "
            "compared with the commit at which it left that branch."
        )
        return Merge(pull, base, pull.commit, note)
    note = f"{pull.base} has moved on, so this is a review of the two merged."
    unlike = (frozenset(mirror.changed(side, commit)) for side in (pull.commit, base))
    return Merge(pull, base, commit, note, *unlike)


def perform(workspace: Workspace, task: Task, progress: Progress) -> Ending:
    number = int(str(task.given["number"]))
    # One at a time, so that an older review can never write over a newer one.
    with workspace.lock(f"pull {number}"), git_host_for(workspace, "read") as git_host:
        try:
            pull = git_host.pull(number)
        except NotFoundError as error:  # a slip of the asker's: nothing to retry or to escalate
            return Ending(outcome=f"Not reviewed. {error}", exit_status=error.exit_status)
        note_state(workspace, pull)
        deployed = effective_authority(workspace.config)
        if why := _objection(deployed, task, pull):
            return Ending(outcome=f"Not reviewed. {why}")
        progress(f"Fetching {pull.commit[:8]} and {pull.base}")
        source = Source(workspace, git_host)
        base = source.branch(pull.base)
        if source.fetch(git_host.pull_ref(number)) != pull.commit:
            raise UnavailableError(f"The host does not offer {pull.commit[:8]} yet, or any more.")
        # The event's actor answers for that commit alone, and a newer one brings its own event.
        if (named := task.given.get("commit")) and named != pull.commit:
            return Ending(outcome=f"{str(named)[:8]} was replaced before it was reviewed.")
        policy = source.config(base)
        allowed = effective_authority(workspace.config, policy)
        if why := _objection(allowed, task, pull):
            return Ending(outcome=f"Not reviewed. On {pull.base}, {why}")
        workspace.settings = with_policy(workspace.config, policy)
        with git_host_for(workspace, "comment") as voice:
            job = Reviewing(workspace, task, pull, source, git_host, voice, allowed, progress)
            return job.run(base)


def _objection(allowed: EffectiveAuthority, task: Task, pull: Pull) -> str:
    if pull.state != "open":
        return f"It is {pull.state}."
    if not allowed.may("report"):
        return "`authority.capability` is observe."
    # Both, or anybody could push to a trusted author's branch, or the reverse.
    actors = [pull.author, *[task.trigger.by] * (task.trigger.source == "event")]
    return next(filter(None, (allowed.objection("pull_request", a, pull.base) for a in actors)), "")


@dataclass(frozen=True)
class Reporting:
    """Tells the host of a review, as far as the authority allows, and audits each word."""

    workspace: Workspace
    task: Task
    pull: Pull
    source: Source
    reader: GitHost
    voice: GitHost  # its token can comment, and cannot read or push code
    allowed: EffectiveAuthority
    progress: Progress

    def _passed_over(self, base: str) -> Ending | None:
        if any(map(self.allowed.covers, self.source.changed(base, self.pull.commit))):
            return None
        outcome = "Nothing within `authority.paths` has changed."
        unset = self._status("success", outcome, None)  # a required one must not stay missing
        return Ending(outcome=outcome + unset)

    def _comment(self, body: str, what: str = "review") -> str | None:
        marker = f"<!-- trueup {what} of {self.workspace.store.project} -->"
        return self._say("comment", lambda: self.voice.comment(self.pull.number, marker, body))

    def _status(self, status: Status, words: str, url: str | None) -> str:
        """A sentence to append, where the host takes none."""
        act = partial(self.voice.set_status, self.pull.commit, status, words, url)
        return f" {why}" if (why := self._say(f"status_{status}", act)) else ""

    def _say(self, what: str, act: Callable[[], str | None]) -> str | None:
        if not self.allowed.may("comment"):
            return None
        with self.workspace.store.transaction() as tx:
            details = {"url": self.pull.url, "commit": self.pull.commit}
            tx.audit(self.workspace.actor, f"pull.{what}", self.task.id, details)
        return act()


class Reviewing(Reporting):
    def run(self, base: str) -> Ending:
        pull = self.pull
        if ending := self._passed_over(base):
            return ending
        if self._is_again and not self._has_moved(base):
            return Ending(outcome=f"Its review stands: the project is unchanged on {pull.base}.")
        with self.workspace.store.transaction() as tx:
            record = save_review(tx, pull, outcome="Being reviewed.", task=self.task.id)
        home = self.workspace.config.url
        page = home and f"{home.rstrip('/')}/p/{self.workspace.store.project}/pulls/{record.id}"
        unset = self._status("pending", "Reviewing", page)
        try:
            return self._review(base, page, unset)
        except Exception:
            # The reason stays in the task: it may name hosts and files of the server's.
            said = f"The review of {pull.commit[:8]} could not finish. {self.task.id} says why."
            with self.workspace.store.transaction() as tx:
                save_review(tx, pull, outcome=said, review=None, body="", diff=None)
            with suppress(TrueupError):
                self._status("error", said, page)
                self._comment(f"### trueup: not reviewed\n\n{markdown.link(said, page)}")
            raise

    @property
    def _is_again(self) -> bool:
        """Whether a push to the base asked for it. A replay is a person's own wish."""
        return bool(self.task.given.get("again")) and self.task.trigger.source == "event"

    def _has_moved(self, base: str) -> bool:
        """Since the last review that was finished. The repository may hold much else."""
        with self.workspace.store.reading() as tx:
            record = review_of(tx, self.pull)
        last = record.review and record.task != self.task.id and str(record.review["base"])
        if not (last and self.source.mirror.holds(base, last)):
            return True
        changed = self.source.changed(last, base)
        return any(not path.startswith("../") or self.allowed.covers(path) for path in changed)

    def _review(self, base: str, page: str | None, unset: str) -> Ending:
        pull, workspace = self.pull, self.workspace
        runs = self.allowed.runs_forks or not pull.from_fork
        why = "" if runs else "It comes from a fork, and `authority.forks` is off."
        reads_data = REVIEW.of(workspace.settings).data and not pull.from_fork
        merge = merge_of(self.source.mirror, pull, base)
        report = review_untrusted(
            workspace, self.source, base, merge.commit, self.progress, reads_data, why
        )
        report = report.but(notes=(merge.note, *report.notes)) if merge.note else report
        if self.reader.pull(pull.number).commit != pull.commit:
            self._status("error", "A newer commit has taken its place.", page)
            return Ending(outcome=f"{pull.commit[:8]} was replaced while it was reviewed.")
        footer = f"Reviewed {markdown.code(pull.commit[:8])}"
        footer += f" in {markdown.link(self.task.id, page)}.{unset}"
        repair = self._repair(report, merge) or self._ask_a_model(base, report)
        body = comment(report, partial(merge.link, self.reader), repair, footer)
        status, words = verdict(report)
        outcome = f"{words[0].upper()}{words[1:]}."
        with workspace.store.transaction() as tx:
            stored = report.model_dump(mode="json")
            save_review(tx, pull, outcome=outcome, review=stored, body=body, diff=report.fix)
        url = self._comment(body)
        unset = self._status(status, outcome, page or url)
        return Ending(outcome=outcome + unset, exit_status=report.exit_status)

    def _repair(self, report: Review, merge: Merge) -> str:
        """What became of it, in Markdown."""
        pull = self.pull
        is_ours = pull.head.startswith(BRANCHES)
        if not (report.edits and self.allowed.may("repair")) or pull.from_fork or is_ours:
            return ""
        if report.mode == "static":
            return "It could not be tested, so it has no branch. Apply it with `git apply`."
        if any(self.source.prefix + edit.path in merge.unlike_branch for edit in report.edits):
            return f"Merge {markdown.code(pull.base)} first, and then apply it with `git apply`."
        slips = [
            one
            for one in report.findings
            if one.rule == "unknown_column" and one.likely and one.file
        ]
        names = [id.split(".")[2] for id in report.changed if id.startswith("model.")]
        offer = Offer(
            key=f"repair {pull.url} {pull.commit}",
            subject=self.task.subject,
            base=pull.head,
            joins=pull.base,
            revision=pull.commit,
            edits=report.edits,
            title=f"Correct the column names in {listed(e.path for e in report.edits)}",
            body="",
        )
        try:
            self.allowed.require_repair(pull.base, [edit.path for edit in report.edits])
            with self.source.checkout(merge.commit) as checkout:
                tests = try_edits(self.workspace, checkout, report.edits, names, self.progress)
            found = (f"- {markdown.plain(one.message[:300])}" for one in slips[:20])
            parts = [
                f"A repair for {markdown.link(f'pull request {pull.number}', pull.url)}. "
                "Merging it adds one commit to that branch.",
                "\n".join(found),
                f"**Tests**\n\n{markdown.test_report(tests)}",
            ]
            offer = offer.but(body="\n\n".join(parts), tests=tests)
            if not passed(tests):
                said = "Its tests failed, so it has no branch."
                keep(self.workspace, offer, self.source.prefix, said, self.task.id)
                return f"{said}\n\n{markdown.test_report(tests)}"
            opened = open_pull(self.workspace, offer, self.task.id).pull
        except RefusedError as error:
            self.progress(str(error))  # which also ends a task that was cancelled
            return "trueup may not open a branch for it. Apply it with `git apply`."
        assert opened
        said = "Tested and ready" if opened.state == "open" else f"Offered, and {opened.state}"
        return f"{said}: {markdown.link(f'pull request {opened.number}', opened.url)}."

    def _ask_a_model(self, base: str, report: Review) -> str:
        repairers = (one for one in self.workspace.features if isinstance(one, Repairer))
        if report.edits or not (repairer := next(repairers, None)):
            return ""
        return repairer.repair_review(self, base, report, asks=not self._is_again)


@runtime_checkable
class Repairer(Protocol):
    """A feature that can repair the errors for which a review has no edit of its own."""

    def repair_review(self, work: Reviewing, base: str, report: Review, asks: bool) -> str:
        """What became of it, in Markdown."""
