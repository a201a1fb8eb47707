"""trueup review and trueup pulls."""

from typing import TYPE_CHECKING, Annotated, Final

import typer

from trueup.cli.common import Cli, command
from trueup.core.errors import InputError

if TYPE_CHECKING:
    from trueup.core.pulls import PullRecord
    from trueup.features.review.review import Review


@command()
def review(
    cli: Cli,
    base: Annotated[str, typer.Option(metavar="REF", help="The branch that this would join.")],
    data: Annotated[bool, typer.Option(help="Run tests and compare the data, read-only.")] = True,
    sandbox: Annotated[
        bool, typer.Option("--sandbox", help="Run the last commit's code in the sandbox.")
    ] = False,
    static: Annotated[bool, typer.Option("--static", help="Run none of its code.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print it as a comment.")] = False,
) -> int:
    """Check this branch against its base and the warehouse as it is."""
    from trueup.connectors.dbt.process import warm_up

    if not (sandbox or static):  # so that dbt and the review are imported side by side
        warm_up(cli.workspace.project.profile)
    from trueup.features.review.branch_review import review_branch
    from trueup.features.review.comment import comment

    if sandbox and static:
        raise InputError("--sandbox runs the branch's code, and --static does not. Choose one.")
    mode: Final = "sandbox" if sandbox else "static" if static else "local"
    report = review_branch(cli.workspace, base, mode, cli.progress, data)
    cli.emit(report)
    if markdown:
        cli.say(comment(report))
    else:
        show(cli, report)
    return report.exit_status


def show(cli: Cli, report: "Review") -> None:
    from trueup.features.review import wording

    for one in report.findings:
        place = wording.place(one)
        colour = "red" if one.severity == "error" else "yellow"
        cli.say(
            (f"{place}: " * bool(place), "bold"),
            (f"{one.severity} {one.rule}: ", colour),
            one.message,
        )
    _effects(cli, report)
    if report.fix:
        cli.say(("Repair", "bold"), ". Apply it with `git apply`:")
        cli.diff(report.fix)
    for rule, why in report.unfinished.items():
        cli.say(("Not checked: ", "red"), f"{rule}. {why}")
    cli.notes(report.notes)
    errors = sum(one.severity == "error" for one in report.findings)
    counts = f"Errors: {errors}. Warnings: {len(report.findings) - errors}."
    cli.say(
        counts if report.findings else "No findings.",
        (f" Data: {wording.headline(report)}.", "bold"),
        f" Against {report.base[:8]} and {report.target}.",
    )


def _effects(cli: Cli, report: "Review") -> None:
    from trueup.features.review import wording
    from trueup.measure.wording import figure, listed, short

    def line(label: str, text: str) -> None:
        cli.say((f"{label:<9}", "bold"), text)

    for change in report.lineage:
        line("Lineage", f"{short(change.asset)}: {change.in_words(short)}")
    if report.affected:
        owners = listed(owner for one in report.affected for owner in one.owners)
        line("Reaches", listed(map(short, report.blast_radius), 12) + f" ({owners})" * bool(owners))
    for moved in () if report.diffs else report.numbers:  # a review stored by an earlier release
        span = f"from {figure(moved.before)} to {figure(moved.after)}"
        line("Numbers", f"{short(moved.asset)}: {moved.measure} {span}")
    for said in wording.remarks_on(report.comparisons):
        line("Data", said)
    for diff in report.diffs:
        reach = f" Reaches {listed(map(short, diff.exposures))}." * bool(diff.exposures)
        cli.say((f"{short(diff.asset)}: ", "bold"), wording.counts(diff), reach)
        for what, count, lines in wording.differences(diff):
            places = (wording.place(one) + " (unconfirmed)" * (not one.confirmed) for one in lines)
            cli.say(f"  {what}: {count:,}", (f"  {', '.join(places)}", "cyan"))
        for title, moves in wording.movements(diff):
            cli.say((f"  {title}", "dim"))
            width = max(len(move.label) for move in moves)
            for move in moves:
                span = f"{figure(move.before)} to {figure(move.after)} ({wording.shift(move)})"
                cli.say(f"    {move.label:<{width}}  {span}")


@command()
def pulls(
    cli: Cli,
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show one, as PUL-1.")] = None,
    review: Annotated[
        int | None,
        typer.Option(min=1, max=10**9, metavar="NUMBER", help="Review it as a webhook would."),
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=200, help="How many to list.")] = 20,
) -> int:
    """List the pull requests that were reviewed or opened."""
    from trueup.features.review import operations

    task = review and cli.finish(cli.ask(operations.review_pull_request, number=review))
    if id:
        found = [cli.ask(operations.get_pull_request, id=id)]
    else:
        found = [*cli.ask(operations.list_pull_requests, limit=limit, in_full=True).pulls]
    if task:
        found = [record for record in found if record.task == task.id]
    cli.emit({"pulls": found} | ({"task": task} if task else {}))
    for record in found:
        _line(cli, record)
        if id or task:
            _details(cli, record)
    if not found:
        cli.say(task.outcome if task else "No pull request has been reviewed or opened yet.")
    return task.exit_status or 0 if task else 0


def _line(cli: Cli, record: "PullRecord") -> None:
    role = record.role if record.pull or record.role == "reviewed" else "prepared"
    cli.say((record.id, "bold"), f" {role}: {record.title}. {record.outcome}")
    if record.pull:
        cli.say((f"  {record.pull.url} ({record.pull.state})", "dim"))


def _details(cli: Cli, record: "PullRecord") -> None:
    from trueup.features.review.review import Review

    if record.review:
        show(cli, Review.model_validate(record.review))
    elif record.diff:
        cli.diff(record.diff)
    for test in record.tests:
        ended = ("passed", "green") if test.exit_status == 0 else ("failed", "red")
        cli.say(f"{test.command}: ", ended, f" {test.summary}", f"\n{test.output}".rstrip())
