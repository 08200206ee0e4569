"""Drives /mcp with the official Python client, and prints what it saw as JSON."""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(url: str, mode: str) -> None:
    headers = {"authorization": f"Bearer {os.environ['WARDROOM_TOKEN']}"}
    steps = []

    async def on_progress(progress: float, *_: object) -> None:
        steps.append(progress)

    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        tools = await client.list_tools()
        note = {"path": f"{mode}.md", "content": "From Python."}
        await client.call_tool("files_write_file", note)
        read = await client.call_tool("files_read_text_file", {"path": note["path"]})
        entity = {"name": mode, "entityType": "client", "observations": []}
        await client.call_tool("memory_create_entities", {"entities": [entity]})
        graph = await client.call_tool("memory_open_nodes", {"names": [mode]})
        image = await client.call_tool("all_get-tiny-image", {})
        await client.call_tool(
            "all_trigger-long-running-operation",
            {"duration": 0.3, "steps": 3},
            progress_callback=on_progress,
        )
        prompt = await client.get_prompt("all_prompt_args-prompt", {"city": "Oslo"})
        resource = await client.read_resource("demo://resource/dynamic/text/1")
        seen = {
            "revision": client.protocol_version,
            "tools": [tool.name for tool in tools.tools],
            "read": read.content[0].text,
            "entities": graph.structured_content["entities"],
            "blocks": [block.type for block in image.content],
            "steps": steps,
            "prompt": prompt.messages[0].content.text,
            "resource": resource.contents[0].text,
        }
    print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
