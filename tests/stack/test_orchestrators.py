"""The one suite that every orchestrator passes, on its real server. See orchestrators.py."""

from contextlib import closing
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
from stack.orchestrators import SECRET, VALUE, ending, eventually, queue_cut_off

from trueup.core.base import utc_now
from trueup.core.errors import RefusedError
from trueup.core.external_systems import JobRequest

MODULES = {
    path.stem.removeprefix("orchestrator_"): import_module(f"stack.{path.stem}")
    for path in sorted(Path(__file__).parent.glob("orchestrator_*.py"))
}


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(module, id=name, marks=getattr(pytest.mark, module.MARK))
        for name, module in MODULES.items()
    ],
)
def harness(request, tmp_path_factory):
    with request.param.harness(request, tmp_path_factory.mktemp("jobs")) as found:
        yield found


@pytest.fixture
def orchestrator(harness):
    with closing(harness.open()) as opened:
        yield opened


def queue_afresh(harness, key, request):
    with closing(harness.open()) as fresh:
        fresh.queue(key, request)


@pytest.fixture(scope="module")
def story(harness):
    """Three requests, each queued the hard way. They run side by side, to save time."""
    requests = {note: harness.request(note, note == "bad") for note in ("twice", "lost", "bad")}
    begun = utc_now()
    with closing(harness.open()) as orchestrator:
        ready = orchestrator.readiness(requests["twice"])
        queue_cut_off(harness, "bad", requests["bad"], arrives=False)
        unsent = orchestrator.progress("bad", requests["bad"])
        queue_afresh(harness, "bad", requests["bad"])

        queue_cut_off(harness, "lost", requests["lost"])
        unanswered = orchestrator.progress("lost", requests["lost"])
        queue_afresh(harness, "lost", requests["lost"])

        orchestrator.queue("twice", requests["twice"])
        busy = orchestrator.readiness(requests["twice"]).busy
        under_way = list(orchestrator.activity(utc_now() + timedelta(hours=1)))
        orchestrator.queue("twice", requests["twice"])
        ends = {key: ending(orchestrator, key, request) for key, request in requests.items()}
    return SimpleNamespace(**locals())


def test_it_names_its_version_and_lacks_nothing(orchestrator, harness):
    access = orchestrator.check()
    assert access.version.lower().startswith(harness.settings.type)
    assert not access.lacks


def test_a_key_has_its_effect_once(orchestrator, harness, story):
    assert not story.ready.obstacle
    assert story.unsent.state == "never_started"
    assert story.unanswered.state in ("running", "done")
    for key, request in story.requests.items():
        queue_afresh(harness, key, request)  # also once it has ended
        progress = orchestrator.progress(key, request)
        assert progress.state == ("failed" if key == "bad" else "done")
        assert (len(progress.runs), harness.times(key)) == (1, 1)


def test_a_run_under_way_is_seen(story):
    assert story.busy
    assert story.ends["twice"].runs[0].id in {run.id for run in story.under_way}


def test_it_lists_the_job_and_what_it_writes(harness, story):
    def listed():
        with closing(harness.open()) as fresh:
            return next(h for h in fresh.hops() if h.name == harness.job and h.kind == "job")

    eventually(lambda: harness.writes in listed().writes)
    assert listed().url.startswith("http://127.0.0.1")
    assert not listed().paused


def test_it_reads_runs_and_tasks_and_a_failure_without_secrets(orchestrator, harness, story):
    good, bad = (story.ends[key].runs[0].id for key in ("twice", "bad"))

    def recorded():  # tasks may be recorded a moment after their run
        with closing(harness.open()) as fresh:
            runs = {run.id: run for run in fresh.activity(story.begun) if run.hop == harness.job}
        states = [[t.state for t in runs[id].tasks if t.name == harness.task] for id in (good, bad)]
        return runs if states == [["succeeded"], ["failed"]] else None

    runs = eventually(recorded)
    assert (runs[good].state, runs[bad].state) == ("succeeded", "failed")
    assert story.begun <= runs[good].started <= runs[good].ended <= utc_now()
    log = next(task.log for task in runs[bad].tasks if task.name == harness.task)
    assert "cannot load" in log
    assert "password=*****" in log
    assert story.ends["bad"].detail
    everything = repr([runs, story.ends])
    assert SECRET not in everything
    assert VALUE not in everything
    assert not {good, bad} & {run.id for run in orchestrator.activity(utc_now())}


def test_earlier_runs_are_repeated_once_each(orchestrator, harness, story):
    earlier = [story.ends[key].runs[0].but(tasks=()) for key in ("twice", "lost")]
    request = JobRequest(job=harness.job, repeats=tuple(earlier))
    if not harness.backfills:
        assert "repeats no run" in orchestrator.readiness(request).obstacle
        return
    assert not orchestrator.readiness(request).obstacle
    assert orchestrator.progress("again", request).state == "never_started"

    queue_cut_off(harness, "again", request)
    assert orchestrator.progress("again", request).state == "partly_queued"
    queue_afresh(harness, "again", request)
    assert ending(orchestrator, "again", request).state == "done"

    queue_afresh(harness, "again", request)
    progress = orchestrator.progress("again", request)
    assert (progress.state, len(progress.runs)) == ("done", 2)
    assert {run.logical for run in progress.runs} == {run.logical for run in earlier}
    assert (harness.times("twice"), harness.times("lost")) == (2, 2)


def test_what_cannot_run_is_refused_with_its_reason(orchestrator, harness, story):
    gone = story.ends["twice"].runs[0].but(id="00000000-0000-4000-8000-000000000000")
    blocked = harness.blocked | {
        "no/such?job": JobRequest(job="no/such?job"),
        gone.id: JobRequest(job=harness.job, repeats=(gone,)),
    }
    for number, (word, request) in enumerate(blocked.items()):
        assert word in orchestrator.readiness(request).obstacle
        with pytest.raises(RefusedError):
            orchestrator.queue(f"blocked-{number}", request)
        if word in harness.blocked:
            assert orchestrator.progress(f"blocked-{number}", request).state == "never_started"
