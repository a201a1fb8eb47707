"""`trueup review`: the checked-out branch, held to its base's policy."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal

from trueup.catalog.lookup import known_code
from trueup.core.base import Progress, utc_now
from trueup.core.errors import ConfigError, InputError
from trueup.features.contracts.reading import from_gable
from trueup.features.review.policy import with_policy
from trueup.features.review.review import Review, review
from trueup.features.review.static_review import review_static
from trueup.workspace.config import FILE_NAME, config_at
from trueup.workspace.project_code import ProjectCode
from trueup.workspace.workspace import Workspace

_ARTIFACTS = ("manifest.json", "catalog.json")


def review_branch(
    workspace: Workspace,
    base: str,
    mode: Literal["local", "sandbox", "static"],
    progress: Progress,
    reads_data: bool,
) -> Review:
    git, notes = workspace.git, []
    fork = git.fork_point(base)
    changed = git.changed_since(fork)
    try:
        policy = config_at(git, git.commit_of(base))
    except ConfigError as error:
        if mode != "local":
            raise
        policy, notes = None, [f"The branch's own {FILE_NAME} was used. {error}"]
    if policy and FILE_NAME in changed:
        notes.append(f"The branch changes {FILE_NAME}, and was held to that of {base}.")
    if mode == "local":
        workspace.settings = with_policy(workspace.settings, policy)
        notes += from_gable(workspace).notes  # the review itself reads the store
        report = review(workspace, base, progress, reads_data)
        return report.but(notes=tuple(dict.fromkeys((*report.notes, *notes))))

    from trueup.features.pull_requests.checkouts import Source
    from trueup.features.pull_requests.sandbox import copy_packages
    from trueup.features.review.untrusted_review import review_untrusted
    from trueup.workspace.sandbox import sandbox_problem

    # The branch's file could widen the sandbox, or name another store.
    if policy or FILE_NAME in changed:
        workspace.settings = policy or workspace.no_settings()
    _require_own_means(workspace, changed, mode == "static")
    notes += from_gable(workspace).notes
    source = Source(workspace, None)
    head = source.fetch("HEAD")
    if mode == "sandbox":
        if workspace.missing_driver:
            raise workspace.missing_driver
        if problem := sandbox_problem(workspace):
            raise InputError(f"{problem} `--static` needs no sandbox.")
        notes += ["Changes that are not committed were left out."] * bool(git.uncommitted())
        report = review_untrusted(workspace, source, fork, head, progress, reads_data)
    elif workspace.recorded:
        manifest = known_code(workspace)
        notes += [*manifest.notes, workspace.recorded.note]
        read = ProjectCode(workspace, utc_now()).read
        with source.checkout(fork) as trusted, workspace.in_checkout(trusted.project) as there:
            there.warehouse = there.pool = workspace.recorded
            report = review_static(there, fork, changed, read, manifest=manifest)
    else:
        with source.checkout(fork) as trusted, workspace.in_checkout(trusted.project) as there:
            copy_packages(workspace, trusted)
            report = review_static(there, fork, changed, ProjectCode(workspace, utc_now()).read)
    return report.but(notes=tuple(dict.fromkeys((*report.notes, *notes))))


def _require_own_means(workspace: Workspace, changed: Sequence[str], lends_packages: bool) -> None:
    """The profile, and in a static review the packages, are used outside any sandbox."""
    project, folder = workspace.project, workspace.folder.resolve()
    for path in changed:
        if (folder / path).resolve() == project.profile.file.resolve():
            raise InputError(
                f"The branch changes {path}, which says where credentials go. "
                "Give `--profiles-dir` a folder outside the checkout."
            )
        if PurePosixPath(path).name == ".env":
            raise InputError(
                f"The branch changes {path}, which can say where credentials go. "
                "Keep it out of git."
            )
        if PurePosixPath(path).name in _ARTIFACTS and workspace.missing_driver:
            raise InputError(
                f"The branch changes {path}, which may be what it is compared with. "
                "Keep dbt's artifacts out of git."
            )
        if lends_packages and (folder / path).is_relative_to(folder / project.packages_path):
            raise InputError(
                f"The branch changes {path}, which compiling the base would run. "
                f"Keep {project.packages_path} out of git, or use `--sandbox`."
            )
