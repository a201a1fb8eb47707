"""Webhooks. They carry no token: each is checked by its signature."""

from collections.abc import Mapping

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from trueup.connectors.dbt_cloud.webhook import ended_run
from trueup.core.access import TRUEUP
from trueup.core.errors import NotFoundError
from trueup.scan.after_runs import queue_poll
from trueup.web.feature_pages import feature_pages
from trueup.web.site import Site


def router(site: Site) -> APIRouter:
    routes = APIRouter(prefix="/hooks", include_in_schema=False)
    known = {name: hook for pages in feature_pages() for name, hook in pages.webhooks.items()}

    def take(project: str, sender: str, headers: Mapping[str, str], body: bytes) -> BaseModel:
        if project in site.homes:
            with site.homes[project].for_server(TRUEUP) as workspace:
                if sender in known and known[sender][0].of(workspace.config):
                    return known[sender][1](workspace, headers, body)
                settings = workspace.config.connections.get(sender)
                if settings and settings.webhook_secret_env:
                    return queue_poll(workspace, sender, ended_run(sender, settings, headers, body))
        raise NotFoundError("No webhook is at this address. See docs/review.md.")

    @routes.post("/{project}/{sender}")
    async def hook(request: Request, project: str, sender: str) -> Response:
        body = await request.body()
        answer = await to_thread.run_sync(take, project, sender, request.headers, body)
        return Response(answer.model_dump_json(), 202, media_type="application/json")

    return routes
