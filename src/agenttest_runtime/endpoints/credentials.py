"""Telling a credential from an ordinary value by its name."""

import re

HIDDEN = "[hidden]"

_PAIR = re.compile(r"(?<![\w.-])([\w.-]+)=([^&\s]*)")
_CREDENTIAL = re.compile(
    r"(?i)authori[sz]ation|(^|[_.-])auth$|token(?!s|.?(type|count|limit))|secret|passw|(^|[_.-])(pwd|pass|key|sig)$"
    r"|(api|access|private|subscription|app).?key|jwt|bearer|cookie|csrf|xsrf|credential|signature"
)


def names_a_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name)) and "idempotency" not in name.lower()


def without_typed_credentials(text: str) -> str:
    """A URL or a form, without the password before its host or any value that is named like a credential."""
    text = re.sub(r"(?<=://)[^/@\s]{1,500}@", f"{HIDDEN}@", text)
    return _PAIR.sub(lambda pair: f"{pair[1]}={HIDDEN}" if names_a_credential(pair[1]) else pair[0], text)
