"""A deployed agent whose staging build sends its tool calls to the stub server.

TOOLS_URL=http://127.0.0.1:8765/tools uvicorn app:app --port 8000 &
agenttest run travel --concurrency 25
"""

import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2
from fastapi import FastAPI

TOOLS_URL = os.environ.get("TOOLS_URL", "http://127.0.0.1:8765/tools")
tools = httpx2.AsyncClient(timeout=30, trust_env=False)


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    async with tools:
        yield


app = FastAPI(lifespan=lifespan)


@app.post("/chat")
async def chat(body: dict[str, str]) -> dict[str, str]:
    if not (flight := re.search(r"[A-Z]{2}\d+", body["message"])):
        return {"reply": "Which flight is it?"}
    answer = await tools.post(
        f"{TOOLS_URL}/find_gate",
        json={"flight": flight[0]},
        headers={"X-Conversation-Id": body["conversation_id"]},  # tells the stub server whose stubs to use
    )
    if answer.is_error:
        return {"reply": "I cannot look that up just now."}
    return {"reply": f"{flight[0]} leaves from gate {answer.json()['gate']}."}
