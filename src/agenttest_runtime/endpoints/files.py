"""The files that go with a chat's turns: the caller's uploads and the agent's downloads."""

import binascii
import mimetypes
import re
from base64 import b64decode, b64encode
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from agenttest_runtime.conversation.call import Attachment
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.definitions.writing import write_atomically
from agenttest_runtime.endpoints.answers import media_type
from agenttest_runtime.errors import DefinitionError, Fault, NotAllowedError, shorten
from agenttest_runtime.safety.network import MAX_RESPONSE_BYTES, Response
from agenttest_runtime.safety.secrets import Secrets

TEXT_KEPT = 4000
MAX_DOWNLOADS = 20


@dataclass
class File:
    name: str
    media_type: str
    content: bytes

    def inline(self) -> dict[str, str]:
        return {"name": self.name, "media_type": self.media_type, "base64": b64encode(self.content).decode()}

    def attachment(self, path: str, secrets: Secrets) -> Attachment:
        text = _text(self.content)
        return Attachment(
            name=self.name,
            media_type=self.media_type,
            size=len(self.content),
            path=path,
            text=text and secrets.mask(text)[:TEXT_KEPT],
        )


def _text(content: bytes) -> str | None:
    try:
        return None if b"\0" in content or content.startswith(b"%PDF") else content.decode("utf-8-sig")
    except UnicodeError:
        return None


def _guessed_type(name: str) -> str:
    guessed = mimetypes.guess_file_type(name)[0] or "application/octet-stream"
    return guessed.replace("audio/vnd.wave", "audio/x-wav")  # Python's own name for WAV is little used


def upload_path(workspace: Workspace, agent: str, given: str) -> Path:
    """A file that a test names, relative to its agent's folder."""
    path = workspace.readable(given, workspace.agent_folder(agent))
    inside = path.relative_to(workspace.root).parts if path.is_relative_to(workspace.root) else [path.name]
    if any(part.startswith(".") for part in inside):
        raise NotAllowedError(f"{given} is a hidden file, which is never uploaded. Copy what the test needs.")
    if not path.is_file():
        raise DefinitionError(f"There is no file {given} to upload. Give its path from agents/{agent}/.")
    if path.stat().st_size > MAX_RESPONSE_BYTES:
        raise DefinitionError(f"{given} is over {MAX_RESPONSE_BYTES:,} bytes. Upload a smaller file.")
    return path


def read_upload(path: Path) -> File:
    return File(path.name, _guessed_type(path.name), path.read_bytes())


def file_in(response: Response, name: str | None = None) -> File:
    header = Message()
    header["content-disposition"] = response.headers.get("content-disposition", "")
    name = name or header.get_filename() or unquote(response.where.rpartition("/")[2]) or "file"
    return File(name, media_type(response.headers) or _guessed_type(name), response.content)


def described(entry: Any) -> File | tuple[str, str | None]:
    """One of an answer's files: its content, or the link to it and its name."""
    fields = entry if isinstance(entry, dict) else {"url": entry}

    def first(*keys: str) -> str | None:
        return next((fields[key] for key in keys if fields.get(key) and isinstance(fields[key], str)), None)

    name, link = first("name", "filename", "file_name"), first("url", "download_url", "href", "link")
    if link and not link.startswith("data:"):
        return link, name
    try:
        content = b64decode((link or first("base64", "data") or "?").rpartition(",")[2], validate=True)
    except binascii.Error, ValueError:
        raise Fault(
            "test", f"{shorten(str(list(fields)), 80)} has neither a URL nor base64. Point `files` at one of those."
        ) from None
    name = name or "file"
    return File(name, first("media_type", "mime_type", "content_type") or _guessed_type(name), content)


def keep(file: File, workspace: Workspace, call_id: str, number: int, secrets: Secrets) -> Attachment:
    """Save a download. Its name is the agent's choice, so only its safe characters name the file. It blocks."""
    file.name = secrets.mask(file.name)
    path = workspace.data_folder / "files" / call_id / f"{number}-{re.sub(r'[^A-Za-z0-9._-]+', '_', file.name)[-100:]}"
    text = _text(file.content)
    write_atomically(path, masked.encode() if text and (masked := secrets.mask(text)) != text else file.content)
    return file.attachment(workspace.relative(path), secrets)
