"""Gathers what a scan knows of the systems around the warehouse."""

from trueup.core.external_systems import ExternalActivity, Job
from trueup.measure.wording import when
from trueup.store import external_systems
from trueup.workspace.connections import hop_id
from trueup.workspace.workspace import Workspace


def surroundings(workspace: Workspace) -> ExternalActivity:
    """Without the connections of another dbt target, whose jobs never touch this warehouse."""
    config, target = workspace.config, workspace.project.profile.target
    own = {name: one for name, one in config.connections.items() if one.target in (None, target)}
    external = [asset.id for asset in workspace.graph.assets.values() if asset.kind == "external"]
    with workspace.store.reading() as tx:
        polls, placed = external_systems.polls(tx), external_systems.hops(tx)
        past = {
            id: external_systems.record(tx, id)
            for id in external
            if id not in placed or placed[id].connection in ("", *own)
        }
    jobs = (
        Job(
            id=hop_id(config, name, job),
            name=job,
            connection=name,
            url=one.address,
            settings=settings,
            takes_assets=one.type in ("dagster", "dbt_cloud"),
            patience=one.run_timeout,
            variables=config.vars if one.type == "dbt_cloud" else {},
        )
        for name, one in own.items()
        for job, settings in one.jobs.items()
    )
    unread = [
        f"{name} is left out: it serves the dbt target {one.target}, and this is {target}."
        for name, one in config.connections.items()
        if name not in own
    ]
    for polled in (polls[name] for name in own if name in polls and polls[name].trouble):
        since = polled.followed_at and f" since {when(polled.followed_at, config.timezone)}"
        unread.append(f"What {polled.connection} knows{since or ''} is missing. {polled.trouble}")
    return ExternalActivity(
        jobs={job.id: job for job in jobs},
        runs={id: record.runs for id, record in past.items()},
        outages={id: record.outages for id, record in past.items()},
        unread=tuple(unread),
    )
