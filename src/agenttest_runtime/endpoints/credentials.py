"""Telling a credential from an ordinary value by its name."""

import re

_CREDENTIAL = re.compile(
    r"(?i)authori[sz]ation|(^|[_.-])auth$|token(?!s|.?(type|count|limit))|secret|passw|(^|[_.-])(pwd|pass|key|sig)$"
    r"|(api|access|private|subscription|app).?key|jwt|bearer|cookie|csrf|xsrf|credential|signature"
)


def names_a_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name)) and "idempotency" not in name.lower()
