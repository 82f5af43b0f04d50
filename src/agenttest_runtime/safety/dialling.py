"""What may be dialled, and through which trunks. Every check here comes before anything is sent to LiveKit."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from agenttest_runtime.definitions.config import Allow
from agenttest_runtime.errors import DefinitionError, NotAllowedError, shorten

HOST = r"(?:[A-Za-z0-9][A-Za-z0-9.-]{0,252}|\[[0-9A-Fa-f:]{2,45}\])(?::[0-9]{1,5})?"
_URI = re.compile(rf"(?i:sip):(?P<user>[A-Za-z0-9+*_.-]{{1,100}})@(?P<host>{HOST})")
_PUNCTUATION = re.compile(r"[\s().-]")

_EMERGENCY = (
    "000|061|062|08|10[0-8]|11[0-9]|12[0-3]|13[1-3]|144|15[05]?|1[78]|19[0-9]|911|933|988|99[3-9]|10111|10177|1122"
)
# Alone, or after what a switch strips: an outside line, a trunk prefix, a feature code, or a country's code.
_DIALS_EMERGENCY = re.compile(rf"(?:\*[0-9]{{2}})?(?:[0189]|91|(?:\+|00|011)[0-9]{{0,3}})?(?:{_EMERGENCY})|\+?1911.*")
_SHORTEST_NUMBER = 7  # digits with the country's code: anything shorter is a service's short code


@dataclass(frozen=True)
class Target:
    """A phone number, or the user and host of a SIP URI."""

    user: str
    host: str | None = None

    def __str__(self) -> str:
        return f"sip:{self.user}@{self.host}" if self.host else self.user


def read_target(text: str) -> Target:
    if uri := _URI.fullmatch(text.strip()):
        return Target(uri["user"], uri["host"])
    if re.fullmatch(r"\+[1-9][0-9]{1,14}", number := _PUNCTUATION.sub("", text)):
        return Target(number)
    _refuse_emergency(Target(number))
    raise DefinitionError(
        f"'{shorten(text, 60)}' is not a number or a SIP URI. Give + and the country code, or sip:USER@HOST."
    )


def permit_dialling(target: Target, trunk: str | None, allow: Allow) -> None:
    """`trunk` is the address or the stored id through which a number is dialled."""
    _refuse_emergency(target)
    if target.host and any(_same_uri(target, entry) for entry in allow.sip):
        return
    way = target.host or trunk
    if way and not _listed(way, allow.sip):
        raise NotAllowedError(f'{way} may not be called. Add "{way}" to [allow] sip in agenttest.toml.')
    # A listed trunk takes sip:NUMBER@trunk too, so a user that a switch could read as a number is held to that list.
    if not target.host or not target.user[0].isalpha() or sum(map(str.isdigit, target.user)) >= 3:
        _permit_number(target, allow)


def permit_answering(target: Target, allow: Allow) -> None:
    """The agent is told to dial this, and its calls are taken from whoever else would answer them."""
    _refuse_emergency(target)
    if not target.host:
        _permit_number(target, allow)
    elif not _listed(target.host, allow.sip) and not any(_same_uri(target, entry) for entry in allow.sip):
        raise NotAllowedError(f'{target} may not be answered. Add "{target.host}" to [allow] sip in agenttest.toml.')


def _permit_number(target: Target, allow: Allow) -> None:
    if target.user not in (_PUNCTUATION.sub("", number) for number in allow.numbers):
        setting = "sip" if target.host else "numbers"
        raise NotAllowedError(f'{target} may not be called. Add "{target}" to [allow] {setting} in agenttest.toml.')


def _refuse_emergency(target: Target) -> None:
    user = _PUNCTUATION.sub("", target.user).lower()
    too_short = bool(re.fullmatch(rf"\+[0-9]{{1,{_SHORTEST_NUMBER - 1}}}", user))
    if too_short or _DIALS_EMERGENCY.fullmatch(user) or re.match(r"(urn:service:)?sos\b", target.user.lower()):
        raise NotAllowedError(
            f"{target} may be an emergency number, and those are never dialled. Use a full number, or a name."
        )


def _same_uri(target: Target, entry: str) -> bool:
    uri = _URI.fullmatch(entry.strip())
    return bool(uri and target.host and uri["user"] == target.user and _listed(target.host, [uri["host"]]))


def _listed(address: str, entries: Iterable[str]) -> bool:
    """A port counts, and none means 5060."""

    def plain(text: str) -> str:
        return text if text.startswith("ST_") else text.strip().lower().removeprefix("sip:").removesuffix(":5060")

    return plain(address) in map(plain, entries)
