"""The checks of `trueup doctor` that every project has.

A check fills in the settings as it learns them, so that they are shown even if it then raises.
"""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from trueup.catalog.lookup import known_code
from trueup.connectors.dbt.artifacts import locate
from trueup.connectors.dbt.process import executable
from trueup.connectors.dbt.profile import Profile, load_profile
from trueup.connectors.dbt.version import versions
from trueup.connectors.registry import open_external_system
from trueup.connectors.sandbox.engines import NoSandboxError
from trueup.connectors.warehouses.adapter import Privileges
from trueup.connectors.warehouses.registry import adapter, open_warehouse
from trueup.core.connection_settings import ConnectionSettings
from trueup.core.errors import InputError, TrueupError, suggest
from trueup.core.external_systems import JobRequest
from trueup.core.interfaces import Orchestrator, Row
from trueup.execute.open_ports import write_folder, write_profile
from trueup.execute.statements import text_forms
from trueup.measure.wording import listed, when
from trueup.scan.estimate import estimate
from trueup.scan.poll import unexpected_answers
from trueup.store.database import location
from trueup.store.tables import REVISION
from trueup.workspace.config import FILE_NAME
from trueup.workspace.connections import settings_of
from trueup.workspace.external_assets import mistakes
from trueup.workspace.feature import Check, Result, Shown, Status
from trueup.workspace.sandbox import means, require_variables
from trueup.workspace.workers import workers
from trueup.workspace.workspace import Workspace

QUERY_TIMEOUT = 10.0


def checks(workspace: Workspace) -> Iterator[Check]:
    yield Check("settings", "project", _settings, needs="")
    yield Check("profile", "project", _profile)
    yield Check("warehouse", "warehouse", _warehouse, needs="profile")
    if workspace.missing_driver:
        yield Check("catalog", "artifacts", _recorded, needs="profile")
    else:
        yield Check("write profile", "warehouse", _writing, needs="warehouse")
        yield Check("dbt", "dbt", _dbt, needs="profile")
    yield Check("git", "git", _git, needs="")
    yield Check("store", "store", _store)
    if os.environ.get("TRUEUP_TOKEN", "").strip():
        yield Check("token", "store", _token, needs="store")
    yield Check("signing key", "signing", _signing_key)
    yield Check("checkpoints", "signing", _checkpoints)
    yield Check("workers", "workers", _workers, needs="store")
    try:
        settings = workspace.settings
    except InputError:  # the first check has reported it
        return
    if settings.artifacts:
        yield Check("artifacts", "artifacts", _artifacts)
    if _is_billed(workspace):
        yield Check("cost", "warehouse", _cost, needs="warehouse")


def _settings(workspace: Workspace, shown: Shown) -> Result:
    shown["folder"] = str(workspace.folder)
    shown["project"] = workspace.project.name
    if not workspace.settings.domains:
        return "warning", f"There is no {FILE_NAME}, so nobody owns the data. Run `trueup init`."
    return "ok", f"{FILE_NAME} is valid."


def _profile(workspace: Workspace, shown: Shown) -> Result:
    profile = workspace.project.profile
    shown |= {"file": str(profile.file), "profile": profile.name, "target": profile.target}
    return "ok", f"Target '{profile.target}' is of type {profile.adapter}."


def _warehouse(workspace: Workspace, shown: Shown) -> Result:
    found, _ = _connect(workspace.project.profile, shown)
    if found.superuser:
        return "warning", (
            f"{found.role} connects as a superuser, so only trueup's own guards keep a scan from "
            "writing. Read with a role that can only select."
        )
    if found.may and write_folder(workspace):
        return "warning", (
            f"The reading role {found.role} can {found.may}, although plans have a write profile. "
            "Revoke all but select."
        )
    return "ok", f"{found.version} answers."


def _recorded(workspace: Workspace, shown: Shown) -> Result:
    """Whether the look-ups have what they need."""
    assert workspace.recorded
    found = known_code(workspace)
    origin, gaps = found.origin, found.notes[1:]  # the first repeats that there is no driver
    shown["manifest"] = origin.source
    status: Status = "ok" if workspace.recorded.tables and not gaps else "warning"
    written = f"The manifest is of {when(origin.at, workspace.settings.timezone)}."
    return status, " ".join((written, workspace.recorded.note, *gaps))


def _writing(workspace: Workspace, shown: Shown) -> Result:
    read, folder = workspace.project.profile, write_folder(workspace)
    reading, forms = _connect(read, {})
    jobs = (job for one in workspace.settings.connections.values() for job in one.jobs.values())
    if not folder and any(job.dbt and not job.dbt.save_rows for job in jobs) and reading.obstacle:
        return "ok", "None is set, and jobs do the writing. A proposal says if it needs one."
    if not folder:
        unset = "None is set, so plans write with the read profile."
        step = "To keep the two apart, set `write_profiles_dir` in trueup.yml."
        return "warning", " ".join(filter(None, (unset, reading.obstacle, step)))
    shown["file"] = str(folder / "profiles.yml")
    scans_only = "so plans that write must run elsewhere."
    if not os.access(shown["file"], os.R_OK):
        step = "If they should run here, add that file."
        return "warning", f"It is absent or unreadable on this machine, {scans_only} {step}"
    try:
        load_profile(
            read.folder,
            read.name,
            profiles_dir=folder,
            target=read.target,
            variables=workspace.settings.vars,
        )
    except InputError as error:  # its password's variable is often set on workers alone
        return "warning", f"This machine cannot load it, {scans_only} {error}"
    writing, own_forms = _connect(write_profile(workspace), shown)
    if writing.obstacle:
        return "failing", writing.obstacle
    if own_forms != forms:
        return "failing", (
            "Its sessions have another time zone or output format than the read profile's. Give "
            "both the same TimeZone, DateStyle, IntervalStyle, extra_float_digits and bytea_output."
        )
    if writing.unknown:
        return "warning", f"It connects. {writing.unknown}"
    return "ok", "It connects, and may make backups."


def _connect(profile: Profile, shown: Shown) -> tuple[Privileges, list[Row]]:
    opened = open_warehouse(profile, timeout=QUERY_TIMEOUT, budget=3 * QUERY_TIMEOUT)
    with closing(opened) as warehouse:
        shown |= {"target": profile.target, "database": warehouse.identity}
        found = adapter(profile).privileges(profile, warehouse)
        shown |= {"version": found.version} | ({"role": found.role} if found.role else {})
        return found, warehouse.rows(text_forms(warehouse.dialect))


def _is_billed(workspace: Workspace) -> bool:
    """Elsewhere a cost is not worth a compile."""
    try:
        scan = workspace.settings.scan.on(workspace.project.profile.adapter)
    except TrueupError:  # the check of the profile reports it
        return False
    of_cost = (
        scan.daily_gigabytes,
        scan.daily_minutes,
        scan.dollars_per_tib,
        scan.dollars_per_hour,
    )
    return any(one is not None for one in of_cost)


def _cost(workspace: Workspace, shown: Shown) -> Result:
    try:
        found = estimate(workspace)
    except TrueupError as error:
        return "warning", f"What scans cost is not known. {error}"
    lines = [f"{title}: {figure}." for title, figure in found.lines()]
    if found.costliest:
        lines.append(f"Costliest: {listed(one.label for one in found.costliest)}.")
    is_limited = found.daily_gigabytes or found.daily_minutes
    status: Status = "ok" if is_limited and not found.limit_binds else "warning"
    return status, "\n".join((*lines, *found.notes))


def _dbt(workspace: Workspace, shown: Shown) -> Result:
    profile = workspace.project.profile
    shown["executable"] = executable(profile)
    shown |= versions(shown["executable"], profile.adapter)
    if not shown["dbt-core"].startswith("1."):
        return "warning", (
            f"dbt {shown['dbt-core']} compiles with no connection, and builds nothing for a "
            "rehearsal or a review. Set TRUEUP_DBT to a dbt 1.x for those."
        )
    return "ok", f"dbt {shown['dbt-core']} is installed."


def _git(workspace: Workspace, shown: Shown) -> Result:
    git, blind = workspace.git, "so no fault can be traced to a commit."
    if not git.present:
        return "warning", f"git or the repository is missing, {blind} Work in a git checkout."
    shown["repository"] = str(git.folder.joinpath(*[".."] * git.prefix.count("/")).resolve())
    head, email = git.head(), git.user_email()
    shown |= {name: value for name, value in (("head", head), ("user.email", email)) if value}
    if not head:
        return "warning", f"There are no commits, {blind} Commit the project."
    if not email:
        return "warning", "git does not know who you are. Run `git config user.email ADDRESS`."
    return "ok", f"The checkout is at {head[:7]}."


def _store(workspace: Workspace, shown: Shown) -> Result:
    url = workspace.store_url
    shown["kind"] = "PostgreSQL" if url else "SQLite"
    shown["location"] = location(url) if url else str(workspace.state / "store.db")
    with workspace.store.reading():
        shown["revision"] = REVISION  # opening a store upgrades it, or fails
    return "ok", f"The {'shared' if url else 'embedded'} store answers."


def _token(workspace: Workspace, shown: Shown) -> Result:
    shown["scopes"] = ", ".join(workspace.who.scopes)
    return "ok", f"It acts as {workspace.who.name}."


def _signing_key(workspace: Workspace, shown: Shown) -> Result:
    keys = workspace.keys
    shown["folder"] = str(keys.folder)
    shown["trusted keys"] = str(len(keys.trusted()))
    if own := keys.own():
        return "ok", f"Key {own.keyid[:16]} signs."
    if (keys.folder / "signing.key").exists():
        return "failing", f"This user cannot read signing.key in {keys.folder}. Allow that."
    _require_writable(keys.folder, "`keys_dir` or TRUEUP_KEYS_DIR")
    return "ok", "A key will be made when one is first needed."


def _checkpoints(workspace: Workspace, shown: Shown) -> Result:
    folder = workspace.checkpoints.folder
    shown["folder"] = str(folder)
    _require_writable(folder, "`checkpoints_dir` or TRUEUP_CHECKPOINTS_DIR")
    return "ok", "The folder can be written."


def _require_writable(folder: Path, setting: str) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(
            f"{nearest} is not a writable folder. Make it one, or name another with {setting}."
        )


def _workers(workspace: Workspace, shown: Shown) -> Result:
    up = workers(workspace)
    shown["schedule"] = workspace.settings.scan.schedule or "off"
    if not up:
        return "warning", "None is up, so nothing runs on schedule. `trueup worker` starts one."
    names = listed(worker.id for worker in up)
    if not any(worker.writes for worker in up):
        return "warning", f"{names} can only scan. Start a worker that has the write profile."
    return "ok", f"Up: {names}."


def _artifacts(workspace: Workspace, shown: Shown) -> Result:
    artifacts = workspace.artifacts
    if not artifacts.platform:
        _, shown["manifest"] = locate(str(artifacts.location), "manifest.json", workspace.folder)
    shown["manifest"], manifest = artifacts.earlier()
    written = artifacts.written(manifest, shown["manifest"])
    artifacts.results()
    if artifacts.notes:
        return "warning", " ".join(artifacts.notes)
    return "ok", f"The manifest is of {when(written, workspace.settings.timezone)}."


def check_connection(name: str, workspace: Workspace, shown: Shown) -> Result:
    settings = settings_of(workspace, name)
    shown |= {"type": settings.type} | ({"url": settings.url} if settings.url else {})
    with unexpected_answers(name), closing(open_external_system(name, settings)) as system:
        access = system.check()
        shown |= {"version": access.version} | ({"user": access.user} if access.user else {})
        if access.lacks:
            return "failing", " ".join(access.lacks)
        known = [hop.name for hop in system.hops()] if settings.jobs else []
        step = " Correct its name in trueup.yml, or let this user see it."
        unknown = [
            f"{name} has no job called {job}.{suggest(job, known) or step}"
            for job in settings.jobs
            if job not in known
        ]
        if unknown:
            return "failing", " ".join(unknown)
        warnings = [*access.excess, *_against_the_project(workspace, settings)]
        if settings.type == "dbt_cloud" and not workspace.settings.artifacts:
            warnings.append(f"Scans miss its failed tests. Set `artifacts: connections.{name}`.")
        for job, declared in settings.jobs.items():
            if declared.dbt and isinstance(system, Orchestrator):
                parameters = declared.dbt.asking("*", full_refresh=False, commit="HEAD")
                if settings.type == "dbt_cloud":
                    parameters["vars"] = workspace.settings.vars
                warnings.append(
                    system.readiness(JobRequest(job=job, parameters=parameters)).obstacle
                )
    if any(warnings):
        return "warning", " ".join(filter(None, warnings))
    return "ok", f"{access.version} answers."


def _against_the_project(workspace: Workspace, settings: ConnectionSettings) -> Iterator[str]:
    try:
        if settings.target not in (None, target := workspace.project.profile.target):
            yield f"It serves the dbt target {settings.target}, so scans of {target} leave it out."
        for name, job in settings.jobs.items():
            if job.reads or job.writes or (job.dbt and job.dbt.models != ("*",)):
                yield from mistakes(workspace.graph, name, job)
    except TrueupError as error:
        yield f"Its jobs were not compared with the project. {error}"


def check_sandbox(workspace: Workspace, shown: Shown) -> Result:
    try:
        engine, role = means(workspace)
    except NoSandboxError as error:
        return "warning", (
            f"There is none, so pull requests get a static review, and no repair is opened. {error}"
        )
    shown |= {"kind": engine.name, "warehouse": "the scratch user" if role else "a copy"}
    require_variables(workspace.settings.sandbox, workspace.project.profile)
    return "ok", f"Reviews and the tests of repairs run in {engine.name}."


SANDBOX = Check("sandbox", "sandbox", check_sandbox, needs="profile")
