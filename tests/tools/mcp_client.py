"""Calls `topo mcp` once by each handshake. The argument is the path of topo."""

import asyncio
import sys

from mcp import Client, ClientSession, StdioServerParameters, stdio_client

SERVER = StdioServerParameters(command=sys.argv[1], args=["mcp"])


async def main() -> None:
    async with Client(stdio_client(SERVER)) as client:
        assert client.protocol_version >= "2026-07-28", client.protocol_version
        assert "verify" in [tool.name for tool in (await client.list_tools()).tools]
        answer = await client.call_tool("verify", {"id": "a", "agent": "me"})
        print("discover:", answer.content[0].text)

    async with stdio_client(SERVER) as pipes, ClientSession(*pipes) as session:
        await session.initialize()
        answer = await session.call_tool("status", {})
        print("initialize:", answer.content[0].text)


asyncio.run(main())
