"""The double of BigQuery on a thread, and dbt-bigquery in an environment of its own."""

import os
import threading
from contextlib import contextmanager

from services.bigquery_api import BigQuery
from services.install import python_packages
from services.warm_dbt import warm_dbt


def install():
    return python_packages("dbt-bigquery", "dbt-core==1.11.16", "dbt-bigquery==1.12.1")


@contextmanager
def running_server():
    """Its `dbt` is the folder to put first on PATH."""
    os.environ["NO_GCE_CHECK"] = "true"  # for every child too
    server = BigQuery()
    threading.Thread(target=server.http.serve_forever, args=(0.05,), daemon=True).start()
    try:
        with warm_dbt(install() / "bin/python", ["bigquery"]) as server.dbt:
            yield server
    finally:
        server.http.shutdown()
        server.http.server_close()
    # trueup survives many a refused query, so the test that sent one may have passed.
    objections = [f"{why}\n{sql}" for sql, why in server.engine.objections.items()]
    assert not objections, "ZetaSQL rejects:\n\n" + "\n\n".join(objections)


if __name__ == "__main__":
    install()
