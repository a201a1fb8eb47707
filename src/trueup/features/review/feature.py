"""Joins the review of pull requests to the workers."""

from collections.abc import Mapping
from datetime import timedelta

from trueup.core.base import Progress, utc_now
from trueup.core.tasks import Ending, Task
from trueup.store.transaction import Transaction
from trueup.workspace.config import Config
from trueup.workspace.feature import Feature
from trueup.workspace.workspace import Workspace


class Reviews(Feature):
    def perform(self, workspace: Workspace, task: Task, progress: Progress) -> Ending:
        from trueup.features.review import merge_queue, review_task

        perform = merge_queue.perform if "queued" in task.given else review_task.perform
        return perform(workspace, task, progress)

    def prune(self, config: Config, tx: Transaction) -> Mapping[str, int]:
        from trueup.features.review.webhook import DELIVERIES

        days = config.retention.deliveries_days
        return (
            {"deliveries": tx.forget_older(DELIVERIES, utc_now() - timedelta(days))} if days else {}
        )


FEATURE = Reviews()
