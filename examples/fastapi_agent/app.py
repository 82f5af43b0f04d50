"""A help desk behind a login and a session, which streams its replies.

export AGENTTEST_SECRET_DESK_PASSWORD=open-sesame
uvicorn app:app --port 8000 &
agenttest check-setup desk && agenttest run desk && pytest
"""

import json
import secrets
import time
from typing import Annotated

from fastapi import Depends, FastAPI, Form, Header, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

TOKEN_SECONDS = 300

app = FastAPI()
tokens: dict[str, float] = {}
sessions: dict[str, list[str]] = {}


class Message(BaseModel):
    text: str


def signed_in(authorization: Annotated[str, Header()] = "") -> None:
    if tokens.get(authorization.removeprefix("Bearer "), 0) < time.time():
        raise HTTPException(401, "Log in first.")


@app.post("/login")
async def login(username: Annotated[str, Form()], password: Annotated[str, Form()]) -> dict[str, str | int]:
    if (username, password) != ("tester", "open-sesame"):
        raise HTTPException(401, "Wrong password.")
    token = secrets.token_urlsafe()
    tokens[token] = time.time() + TOKEN_SECONDS
    return {"access_token": token, "expires_in": TOKEN_SECONDS}


@app.post("/sessions", dependencies=[Depends(signed_in)])
async def open_session() -> dict[str, str]:
    session = secrets.token_hex(8)
    sessions[session] = []
    return {"id": session, "greeting": "Help desk. What is the trouble?"}


@app.post("/sessions/{session}/messages", dependencies=[Depends(signed_in)])
async def chat(session: str, message: Message) -> StreamingResponse:
    heard = sessions[session]
    heard.append(message.text)
    tools = []
    if len(heard) == 1:
        reply = "Sorry to hear that. Shall I open a ticket?"
    elif "yes" in message.text.lower():
        tools.append({"name": "open_ticket", "arguments": {"summary": heard[0]}, "result": {"ticket": "T-1042"}})
        reply = "Done. Your ticket is T-1042."
    else:
        reply = "All right, no ticket."
    events = [*({"delta": word + " "} for word in reply.split()), {"tool_calls": tools}]
    lines = [*(f"data: {json.dumps(event)}\n\n" for event in events), "data: [DONE]\n\n"]
    return StreamingResponse(iter(lines), media_type="text/event-stream")
