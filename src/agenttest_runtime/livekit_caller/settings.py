"""Where LiveKit is. This is light, so that a connection can check it without the voice extra."""

import os
from urllib.parse import urlsplit

VARIABLES = ("LIVEKIT_URL", "LIVEKIT_API_KEY", "LIVEKIT_API_SECRET")


def livekit_url() -> str:
    return os.environ["LIVEKIT_URL"]


def livekit_problems() -> list[str]:
    if missing := [name for name in VARIABLES if not os.environ.get(name)]:
        return [f"This call goes through a LiveKit server. Set {', '.join(missing)}; docs/phone.md shows how."]
    if not livekit_url().startswith(("ws://", "wss://", "http://", "https://")):
        return ["LIVEKIT_URL is not a URL. Write it like wss://livekit.example or ws://127.0.0.1:7880."]
    return []


def livekit_host() -> str:
    return urlsplit(livekit_url()).hostname or ""
