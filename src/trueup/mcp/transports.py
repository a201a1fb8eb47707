"""MCP over standard input and output, and over streamable HTTP."""

import anyio
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from trueup.mcp.tools import Opener, build


def serve_stdio(opened: Opener) -> None:
    server = build(opened)

    async def serve() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(serve)


def over_http(opened: Opener) -> StreamableHTTPSessionManager:
    """Stateless, so that any instance can answer any request. Its host checks token and Origin."""
    return StreamableHTTPSessionManager(build(opened), json_response=True, stateless=True)
