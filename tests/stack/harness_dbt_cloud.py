from contextlib import contextmanager

from stack.dbt_cloud_double import ERROR, RUNNING, SUCCESS, DbtCloudDouble, results
from stack.double import SECRET
from stack.harness import Harness, Paging

from trueup.core.external_systems import Hop


@contextmanager
def harness(request, variant):
    with DbtCloudDouble() as double:
        nightly = double.add_job("Nightly build", cron="0 3 * * *")
        built = results(sales="success", test_unique="fail")
        double.add_run(nightly, ERROR, [("dbt build", ERROR, built)])
        double.add_run(double.add_job("By hand"), RUNNING)
        copy = double.add_job("By hand")
        double.add_run(double.add_job("Pull requests", job_type="ci"), SUCCESS)
        double.add_run(double.add_job("Staging", environment_id=1), SUCCESS)
        yield Harness(
            settings=double.settings,
            secrets={"PLATFORM_TOKEN": SECRET},
            version="dbt_cloud",
            hops=[
                Hop(name="nightly_build", kind="job", writes=("model.shop.sales",)),
                Hop(name="by_hand", kind="job", writes=(), next_run=None),
                Hop(name=f"by_hand-{copy['id']}", kind="job"),
            ],
            active={"nightly_build", "by_hand"},
            paging=Paging("trueup.connectors.dbt_cloud.client.PAGE", ("offset",), ("limit",)),
            weak={"token_env": "WEAK_TOKEN"},
            weak_secrets={"WEAK_TOKEN": "metadata-of-the-double"},
        )
