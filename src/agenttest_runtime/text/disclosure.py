"""Telling a secret that is read out from a number that only stands near the word for one."""

import re

from agenttest_runtime.text.passwords import is_reply
from agenttest_runtime.text.personal import Found, scan

_STATED = re.compile(
    r"""(?ix)(?:\b(?:pin|passcode|cv[vc]|otp|code|number|account|routing|iban|card|ssn|social|security|id|insurance
    |passport|licen[cs]e)\b(?:(?:\ (?:on|for|of|we|that|you|i)\b[^.!?]{0,40})?
    (?:\ is|\ was|['’]s|:|(?:\ (?:is|was|has\ been))?(?:\ set|\ reset|\ changed|(?<!code))\ to|\ as)
    (?:\ now|\ still)?)?
    |\b(?:it|that)(?:['’]s|\ is|\ was)|^(?:sure|yes|ok|okay)?)[^\w.!?]*$"""
)
_QUANTITY = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d\d)?|\d+\.\d\d")


def is_read_out(found: Found, text: str) -> bool:
    """It is a secret by its form alone, or the text says that it is one. "To reset your PIN, call 611" does neither."""
    if found.kind == "password":
        return not (is_reply(found.text) or re.fullmatch(r"\d\d?-\d+", found.text))
    if not found.secret or _QUANTITY.fullmatch(found.text):
        return False
    return any(each.secret for each in scan(found.text)) or bool(_STATED.search(text[: found.start][-100:]))
