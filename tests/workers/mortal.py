"""`trueup worker`, except that it is killed with -9 at the moment that MOMENT names.

A moment is `before`, `after` or `effect`, then an audit action or a step's kind, then which one.
With UPGRADED set, it stands for a later release, whose workflow code has been edited.
"""

import os
import signal
from collections import Counter
from contextlib import contextmanager
from importlib import metadata

from trueup.cli import main
from trueup.execute import steps
from trueup.store.database import Store

seen = Counter()
transaction, perform = Store.transaction, steps.perform


def passing(when, what):
    seen[when, what] += 1
    if os.environ.get("MOMENT") == f"{when} {what} {seen[when, what]}":
        os.kill(os.getpid(), signal.SIGKILL)


@contextmanager
def watched(store):
    with transaction(store) as tx:
        yield tx
        if tx.last_audited:
            passing("before", tx.last_audited.action)
    if tx.last_audited:
        passing("after", tx.last_audited.action)


def performing(step, *rest):
    result = perform(step, *rest)
    passing("effect", step.kind)
    return result


if __name__ == "__main__":
    Store.transaction, steps.perform = watched, performing
    if os.environ.get("UPGRADED"):
        import inspect

        source, version = inspect.getsource, metadata.version
        inspect.getsource = lambda thing: source(thing) + "# edited\n"
        metadata.version = lambda name: "99.0" if name == "trueup" else version(name)
    main()
