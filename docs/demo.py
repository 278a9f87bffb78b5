"""`make demo`: starts the example tracker on stdio, and calls it with the official MCP client."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters

CALLS = [
    ("create_issue", {"title": "Crash on save", "labels": ["bug"]}),
    ("update_issue", {"id": "1", "asignee": "ada"}),
    ("get_issue", {"id": 7}),
    ("delete_issue", {"id": 1}),
]


async def main() -> None:
    command = "-m generated.tracker stdio --caller ada --scope issues:write --log-level warning"
    print(f"\n$ python {command}", flush=True)
    server = StdioServerParameters(
        command=sys.executable, args=command.split(), env={"TRACKER_DB": ":memory:"}
    )
    async with Client(server) as client:
        print("tools:", ", ".join(tool.name for tool in (await client.list_tools()).tools))
        for name, arguments in CALLS:
            result = await client.call_tool(name, arguments)
            print(f"\n> {name} {json.dumps(arguments)}\n< {result.content[0].text}")


asyncio.run(main())
