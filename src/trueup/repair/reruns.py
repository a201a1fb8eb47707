"""A rebuild as a plan that an owner can approve."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date

from trueup.core.assets import Relation
from trueup.core.external_systems import ExternalActivity
from trueup.core.incidents import Incident
from trueup.core.plans import (
    BACKUPS,
    STAGE,
    Check,
    DbtRun,
    Plan,
    Proposal,
    Rehearsal,
    SaveRows,
    Step,
)
from trueup.graph.trees import ref
from trueup.measure.compare import shared_columns, table_fingerprint
from trueup.measure.findings import Code
from trueup.measure.lab import Lab
from trueup.measure.profiles import UNDATED
from trueup.measure.reconcile import after_next_run
from trueup.measure.wording import days_in_words, listed
from trueup.repair.code_fixes import Outcome
from trueup.repair.cut_inputs import with_cut_days
from trueup.repair.foreign_rows import foreign_rows
from trueup.repair.orchestrated_runs import NoJobError, dbt_job, left_to_the_job, through
from trueup.repair.proof import UnsafeError
from trueup.repair.rebuild import (
    Projection,
    Rebuild,
    models_to_check,
    project,
    survives_a_full_refresh,
)
from trueup.repair.rerun_checks import built, preconditions, refresh_preconditions, rehearse
from trueup.repair.row_fixes import row_fix
from trueup.repair.zones import in_production_zone, session_zone
from trueup.sql.build import render

_UNTRIED = "the dbt runs themselves, whose results were worked out with queries"
_OUTSIDE = "outside the saved periods"


def rerun(
    lab: Lab,
    code: Code,
    around: ExternalActivity,
    incident: Incident,
    serial: str,
    reloaded: bool = False,
) -> Outcome:
    """Neither a proposal nor a note means that every stored model is already right.

    `serial` makes the names of the backup tables unique. `reloaded` is for the rest of a backfill.
    """
    try:
        incident = with_cut_days(lab, incident)
        lab = in_production_zone(lab, incident, models_to_check(lab, incident))
        projection = project(lab, code, incident, reloaded)
        if not (projection.assets or reloaded):
            return Outcome()
        rebuilt = [rebuild.model for rebuild in projection.rebuilds]
        paths = {
            p
            for m in projection.assets
            for a in (m, *lab.graph.ancestors(m))
            for p in (lab.graph[a].path, *lab.graph[a].macro_paths)
        }
        if dirty := sorted(set(code.uncommitted()) & {*paths, "dbt_project.yml"}):
            return Outcome(notes=(f"No rerun until {listed(dirty)} is committed.",))
        checks, results, guards = rehearse(lab, projection, incident, reloaded)
        if failed := [result.name for result in results if not result.passed]:
            return Outcome(notes=(f"No rerun: it failed its rehearsal at {listed(failed)}.",))
        pinned = tuple(preconditions(lab, code, projection, incident, reloaded))
        job = dbt_job(lab.graph, around, rebuilt) if rebuilt else None
    except NoJobError as error:
        return Outcome(notes=(f"No rerun: {error}. Widen the `models` of one.",))
    except UnsafeError as error:
        return Outcome(notes=(f"No rerun: {error}.",))
    refreshes = job and job.settings.dbt and job.settings.dbt.full_refresh
    whole = bool(refreshes) and survives_a_full_refresh(lab, projection)
    # What a job cannot be asked for runs here.
    steps = [
        through(job, step, code.head())
        if job
        and isinstance(step, DbtRun)
        and not (step.fix or step.seed)
        and (refreshes or not step.full_refresh)
        else step
        for step in _after_the_seed(
            lab, projection.seed, serial, _steps(lab, code, projection, serial, whole, guards)
        )
    ]
    credentials = ""
    if job and not reloaded:  # a backfill always saves its source
        steps, credentials = left_to_the_job(job, steps)
    if whole and not any(isinstance(step, SaveRows) for step in steps):
        pinned += tuple(refresh_preconditions(lab, projection))
    replaced = sorted(
        {
            day
            for rebuild in projection.rebuilds
            for day in rebuild.days
            if lab.graph[rebuild.model].is_incremental
        }
        - {UNDATED}
    )
    detail = "; ".join(_in_words(lab, rebuild) for rebuild in projection.rebuilds)
    if whole:
        detail, replaced = "A full refresh, which gives every other period as it is now", []
    title = f"Rebuild {listed(map(lab.label, rebuilt))}"
    title += f" for {days_in_words(replaced)}" if replaced else ""
    if projection.seed:
        label = lab.label(projection.seed)
        title = f"Load {label} from its file" + f", and r{title[1:]}" * bool(rebuilt)
        detail = "; ".join(filter(None, (f"{label}: dbt seed", detail)))
    return Outcome(
        Proposal(
            kind="rerun",
            title=title,
            detail=detail and f"{detail}. {credentials}".strip(),
            assets=tuple(projection.assets),
            fix_class="rerun",
            plan=Plan(
                target=lab.warehouse.identity,
                commit=code.head(),
                zone=session_zone(lab),
                steps=tuple(steps),
                preconditions=pinned,
                checks=tuple(checks),
                undo=f"{undo_in_words(steps)} {credentials}".strip(),
            ),
            rehearsal=Rehearsal(passed=True, checks=tuple(results), untried=(_UNTRIED,)),
        )
    )


def _in_words(lab: Lab, rebuild: Rebuild) -> str:
    actions = ["dbt run"] if rebuild.run else []
    if changes := rebuild.changes:
        actions.append(f"dbt writes the missing and wrong rows of {_scope(lab, rebuild)}")
        if kept := [c for c in changes.recipe.kinds if c in changes.proof.recovered]:
            names = listed(lab.spelling(rebuild.model, column) for column in kept)
            actions[-1] += f", with {names} as the rows loaded beside them have it"
    return f"{lab.label(rebuild.model)}: {', then '.join(actions)}"


def _scope(lab: Lab, rebuild: Rebuild) -> str:
    dated = rebuild.changes and rebuild.changes.recipe.table.event
    return days_in_words(rebuild.changes.days) if rebuild.changes and dated else "the whole table"


def saving(lab: Lab, asset_id: str, days: tuple[date, ...], mark: str) -> SaveRows:
    """No days means all rows."""
    relation = lab.graph[asset_id].relation
    assert relation
    where = table_fingerprint(lab, asset_id).on(days) if days else None
    backup = f"{relation.name.encode()[:36].decode(errors='ignore')}_{mark}"
    return SaveRows(
        asset=asset_id,
        relation=relation,
        where=render(where, lab.dialect) if where else None,
        scope=days_in_words(days) if where else "all rows",
        backup=Relation(database=relation.database, namespace=BACKUPS, name=backup),
    )


def undo_in_words(steps: Sequence[Step]) -> str:
    saves = any(isinstance(step, SaveRows) for step in steps)
    return f"Puts back the replaced rows, which are saved in the schema {BACKUPS}." * saves


def _steps(
    lab: Lab,
    code: Code,
    projection: Projection,
    serial: str,
    whole: bool,
    guards: Mapping[str, Sequence[Check]],
) -> list[Step]:
    rebuilds = projection.rebuilds
    saves: dict[str, SaveRows] = {}
    for number, rebuild in enumerate(rebuilds):
        asset = lab.graph[rebuild.model]
        changes = whole or rebuild.days or not asset.is_incremental
        if asset.materialized in ("table", "incremental") and asset.id in lab.catalog and changes:
            days = rebuild.days if asset.is_incremental and not whole else ()
            saves[asset.id] = saving(lab, asset.id, days, f"{serial}_{number}")

    def run(some: list[Rebuild], full_refresh: bool = False) -> DbtRun:
        models = tuple(rebuild.model for rebuild in some)
        lasting = [text for one in some for text in _lasting(lab, code, projection, one)]
        foreign = {
            one.model: foreign_rows(lab, one, saves[one.model], () if whole else one.days)
            for one in some
            if one.model in saves
        }
        return DbtRun(
            assets=models,
            selectors=tuple(map(lab.graph.selector, models)),
            full_refresh=full_refresh,
            stateless=tuple(one.model for one in some if _replaces_no_rows(lab, one)),
            lasting=tuple(dict.fromkeys(lasting)),
            foreign_rows={model: sql for model, sql in foreign.items() if sql},
        )

    def fix(rebuild: Rebuild) -> DbtRun:
        assert rebuild.changes
        backup, step = saves[rebuild.model].backup, run([rebuild])
        changes = rebuild.changes.of(ref(rebuild.model, "stored"))
        stage = backup.but(name=backup.name + STAGE)
        rows = row_fix(changes, built(lab), stage, guards[rebuild.model], _scope(lab, rebuild))
        return step.but(fix=rows, lasting=_within_the_saved(step))

    if whole:
        step = run(rebuilds, full_refresh=True)
        stateless = tuple(model for model in step.assets if model not in saves)
        return [*saves.values(), step.but(lasting=_within_the_saved(step), stateless=stateless)]
    # One dbt run per stage. A model waits a stage for each run of its own kind upstream of it.
    steps: list[Step] = [*saves.values()]
    stage: dict[str, int] = {}
    refreshed = {one.model for one in rebuilds if lab.graph[one.model].keeps_its_definition}
    apart = refreshed | {one.model for one in rebuilds if one.changes}
    for model in (rebuild.model for rebuild in rebuilds):
        above = [m for m in lab.graph.ancestors(model) if m in stage]
        stage[model] = max((stage[m] + (m in apart) for m in above), default=0)
    for current in sorted(set(stage.values())):
        now = [rebuild for rebuild in rebuilds if stage[rebuild.model] == current]
        for full_refresh in (False, True):
            if some := [r for r in now if r.run and (r.model in refreshed) == full_refresh]:
                steps.append(run(some, full_refresh))
        steps += [fix(rebuild) for rebuild in now if rebuild.changes]
    return steps


def _after_the_seed(lab: Lab, seed: str | None, serial: str, steps: list[Step]) -> list[Step]:
    """Everything is saved before anything is written."""
    if seed is None:
        return steps
    asset = lab.graph[seed]
    # Only models carry the project's hooks, and `dbt seed` runs them too.
    run_hooks = next((a.run_hooks for a in lab.graph.assets.values() if a.run_hooks), ())
    lasting = [f"it runs {hook}" for hook in run_hooks]
    lasting += [f"it runs the hooks of {asset.label}"] * any(hook.strip() for hook in asset.hooks)
    lasting += [f"it makes {asset.label} anew, perhaps with other types"] * bool(asset.full_refresh)
    selectors = (lab.graph.selector(seed),)
    load = DbtRun(assets=(seed,), selectors=selectors, seed=True, lasting=tuple(lasting))
    saves = sum(isinstance(step, SaveRows) for step in steps)
    return [saving(lab, seed, (), f"{serial}_seed"), *steps[:saves], load, *steps[saves:]]


def _within_the_saved(step: DbtRun) -> tuple[str, ...]:
    return tuple(text for text in step.lasting if not text.endswith(_OUTSIDE))


def _replaces_no_rows(lab: Lab, rebuild: Rebuild) -> bool:
    asset = lab.graph[rebuild.model]
    unchanged = asset.is_incremental and not rebuild.days
    return not asset.holds_rows or asset.id not in lab.catalog or unchanged


def _lasting(lab: Lab, code: Code, projection: Projection, rebuild: Rebuild) -> Iterator[str]:
    """What running the model does that putting its saved rows back would not reverse."""
    model = rebuild.model
    asset, label = lab.graph[model], lab.label(model)
    yield from (f"it runs {hook}" for hook in asset.run_hooks)
    if any(hook.strip() for hook in asset.hooks):
        yield f"it runs the hooks of {label}"
    if not asset.holds_rows:
        return
    if model not in lab.catalog:
        yield f"it creates {label}"
    elif asset.is_incremental:
        # Where the run can be foreseen, every period that it changes is among the saved ones.
        whole = bool(rebuild.days) and table_fingerprint(lab, model).clock is None
        if not whole and not after_next_run(
            lab, lab.for_code(code.edited(incremental=True)), model
        ):
            yield f"it may rewrite rows of {label} {_OUTSIDE}"
    elif asset.sql:
        held, given = lab.catalog[model], projection.world.describe(ref(model, "sql"))
        if not len(held) == len(given) == len(shared_columns(lab, held, given)):
            yield f"it changes the columns of {label}, so that the saved rows no longer fit"
