"""Keys in an export become `{{secret.NAME}}` references, and their values go no further."""

import re
from typing import Any
from urllib.parse import unquote, urlsplit

_NAMED_AS_KEY = re.compile(
    r"(?i)secret|passw|credential|signature|authoriz|api.?key|access.?key|token$|(?:^|[_-])(?:key|auth|sig|pwd)$"
)
_LOOKS_LIKE_KEY = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.~-]*[A-Za-z0-9]{12}[\w+/=.~-]*|[0-9a-f-]{36}")
_IN_PROSE = re.compile(
    r"\b(?:[sr]k[-_]|key_|ghp_|github_pat_|xox[abp]-|AKIA|AIza|eyJ|whsec_|cal_live_)(?=[\w.-]{0,200}\d)[\w.-]{15,}\w"
    r"|(?i:bearer|api.?key|token|secret|password)(?: is)?[\"'`*]{0,3}[ :=]{1,3}[\"'`*]{0,3}"
    r"(?P<value>(?=[\w+/=.~-]{0,200}\d)(?=[\w+/=.~-]{0,200}[A-Za-z])[\w+/=.~-]{11,}[\w=])"
)
_PLAIN_HEADERS = ("content-type", "accept", "accept-language", "user-agent")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token) +")
SHORTEST = 8  # replacing anything shorter throughout would garble ordinary words


def named_as_key(name: str) -> bool:
    return bool(_NAMED_AS_KEY.search(name))


def without_keys(data: Any) -> Any:
    """`data` without what is named as a key, at any depth."""
    if isinstance(data, dict):
        return {name: without_keys(value) for name, value in data.items() if not named_as_key(name)}
    return [without_keys(value) for value in data] if isinstance(data, list) else data


def is_key(name: str, value: object) -> bool:
    return isinstance(value, str) and bool(value) and bool(named_as_key(name) or _LOOKS_LIKE_KEY.fullmatch(value[:300]))


class Keys:
    def __init__(self, agent: str) -> None:
        self.hosts: dict[str, list[str]] = {}
        """Each secret that the definition refers to, and the hosts that it is for."""
        self._prefix = _capitals(agent)
        self._names: dict[tuple[str, str | None], str] = {}
        self._values: dict[str, str] = {}

    def reference(self, value: str, hint: str, host: str | None = None) -> str:
        if (value, host) not in self._names:
            name = stem = f"{self._prefix}_{_capitals(hint)}".strip("_")[:60] or "KEY"
            count = 1
            while name in self.hosts:
                name = f"{stem}_{(count := count + 1)}"
            self._names[value, host], self.hosts[name] = name, [host] if host else []
            if is_key(hint, value):
                self._remember(value, hint)
        return f"{{{{secret.{self._names[value, host]}}}}}"

    def find_in(self, export: Any, name: str = "") -> None:
        """Remember every value that the export calls a key, in case it is repeated in a prompt."""
        if isinstance(export, dict):
            if isinstance(export.get("key"), str) and "value" in export:  # a pair, whose key is only a name
                export = {export["key"]: export["value"]}
            for key, value in export.items():
                self.find_in(value, name if key == "default" and is_key("", value) else key)
        elif isinstance(export, list):
            for value in export:
                self.find_in(value, name)
        elif isinstance(export, str) and named_as_key(name):
            self._remember(_SCHEME.sub("", export), name)

    def _remember(self, value: str, hint: str) -> None:
        if len(value) >= SHORTEST and not re.search(r"\s|\{\{", value):
            self._values.setdefault(value, hint)

    def header(self, name: str, value: object, host: str) -> str:
        """Any header may carry a key, so only the few that cannot are kept."""
        if name.lower() in _PLAIN_HEADERS and isinstance(value, str):
            return value
        scheme = match[0] if (match := _SCHEME.match(str(value))) else ""
        return scheme + self.reference(str(value).removeprefix(scheme), name, host)

    def url(self, url: str) -> tuple[str, dict[str, str]]:
        """The URL without its keys, and the header that stands for a password in it."""
        split = urlsplit(url)
        host, (login, _, place) = split.hostname or "", split.netloc.rpartition("@")
        self._remember(unquote(split.password or ""), "password")
        path = [self.reference(s, "url_key", host) if is_key("", s) else s for s in split.path.split("/")]
        query = []
        for name, equals, value in (pair.partition("=") for pair in split.query.split("&")):
            hidden = "{{" not in value and is_key(name, unquote(value))
            query.append(name + equals + (self.reference(unquote(value), name, host) if hidden else value))
        headers = {"Authorization": f"Basic {self.reference(login, 'basic_auth', host)}"} if login else {}
        return split._replace(netloc=place, path="/".join(path), query="&".join(query), fragment="").geturl(), headers

    def scrub(self, data: Any) -> Any:
        """`data` without any key that was found, or that its text shows to be one."""
        if isinstance(data, dict):
            return {key: self.scrub(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self.scrub(value) for value in data]
        if not isinstance(data, str):
            return data
        for match in _IN_PROSE.finditer(re.sub(r"\{\{secret\.\w+\}\}", "", data)):
            self._remember(match["value"] or match[0], "key")
        for value in sorted(self._values, key=len, reverse=True):
            if value in data:
                host = next((host for known, host in self._names if known == value), None)
                data = data.replace(value, self.reference(value, self._values[value], host))
        return data


def _capitals(name: str) -> str:
    return "_".join(re.findall(r"[A-Z0-9]+", name.upper()))
