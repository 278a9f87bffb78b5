"""An agent of the OpenAI Agents SDK, with the server that `config` printed to server.json."""

import asyncio
import json
import os
from pathlib import Path

from agents import Agent, Runner
from agents.mcp import MCPServerStdio, MCPServerStreamableHttp


async def main():
    entry = json.loads(Path("server.json").read_bytes())
    if "url" in entry["params"]:
        # The SDK has no sign-in of its own.
        entry["params"]["headers"] = {"Authorization": f"Bearer {os.environ['ACCESS_TOKEN']}"}
        server = MCPServerStreamableHttp(**entry)
    else:
        # `config` leaves a secret setting for the user to fill in.
        entry["params"]["env"]["NOTES_API_KEY"] = os.environ["NOTES_API_KEY"]
        server = MCPServerStdio(**entry)
    async with server:
        await Runner.run(
            Agent("agent", model="scripted", mcp_servers=[server]), "Go.", max_turns=50
        )


asyncio.run(main())
