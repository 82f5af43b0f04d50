"""An agent's definition in the making, with a list of what could not be carried into it."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode, urlsplit

from agenttest_runtime.errors import shorten
from agenttest_runtime.importers.agents.keys import Keys, is_key
from agenttest_runtime.importers.building import Entry, Unreadable
from agenttest_runtime.templates import PLACEHOLDER

_CALLER_NUMBER = ("customer.number", "user_number", "system__caller_id")
_PLATFORM_FILLS = re.compile(r"now|date|time|day|month|year|current_(?:time|hour|calendar).*|system__.*|.*[.$].*")
_SCHEMA_KEYS = ("type", "description", "enum", "format", "pattern", "default", "minimum", "maximum")


class Draft:
    def __init__(self, agent: str, platform: str, export: Entry) -> None:
        self.platform, self.agent_id = platform, ""
        self.has_prompt = True
        self.fields: Entry = {}
        self.defaults: Entry = {}
        """The values that the platform gives to variables when a call does not."""
        self.left_out: list[str] = []
        self.keys = Keys(agent)
        self.keys.find_in(export)
        self._sections: list[str] = []
        self._tools: dict[str, Entry] = {}
        self._variables: dict[str, None] = {}

    def write(self, *lines: str | None) -> None:
        """Add a section to the prompt."""
        if section := "\n".join(line.strip() for line in lines if line and line.strip()):
            self._sections.append(section)

    def lacks_prompt(self, where: str) -> None:
        """An agent needs a prompt, so it gets its name for one."""
        self.has_prompt = False
        self.write(f"You are {self.fields.get('description') or 'an assistant'}.")
        self.left_out.insert(0, f"The prompt: the export has no `{where}`.")

    def leave_out(self, sentence: str) -> None:
        if sentence not in self.left_out:
            self.left_out.append(sentence)

    def leave_out_settings(self, record: Entry, *carried: str) -> None:
        """Name the settings of `record` that have a value and were not carried over."""
        names = [name for name, value in record.items() if name not in carried and value not in (None, "", [], {})]
        if names:
            self.leave_out(f"Settings with no counterpart here: {shorten(', '.join(names), 600)}.")

    def model(self, name: object, temperature: object) -> None:
        if isinstance(temperature, int | float) and 0 <= temperature <= 2:
            self.fields["temperature"] = min(temperature, 1)
            if temperature > 1:
                self.leave_out(f"The temperature {temperature}: it is 1 here, the most that every model takes.")
        elif temperature is not None:
            self.leave_out(f"The temperature {shorten(repr(temperature), 40)}, which is not a number from 0 to 2.")
        if name:
            self.leave_out(f"The model {name}. The prompt runs on [models] agent until you set `model`.")

    def variable(self, name: str) -> None:
        self._variables[name[:64]] = None

    def tool(self, name: str, description: str | None, parameters: Any = None, **more: Any) -> str:
        """Add a tool, and return the name that it has here."""
        ours = re.sub(r"[^A-Za-z0-9_-]+", "_", name.strip())[:64]
        if ours != name:
            self.leave_out(f"The tool name '{shorten(name, 80)}': it is {ours} here.")
        tool = {"name": ours, "description": description, "parameters": parameters and schema(parameters), **more}
        tool = {key: value for key, value in tool.items() if value}
        if self._tools.setdefault(ours, tool).get("parameters") != tool.get("parameters"):
            self.leave_out(f"A second tool named {ours}, with other parameters. The first is kept.")
        return ours

    def transfer(self, name: str, description: str | None, parameters: Any = None) -> str:
        """A tool that hands the caller over, which ends a test."""
        return self.tool(name, description or "Transfer the call.", parameters, workflow="transfer")

    def end_call(self, description: str | None) -> None:
        """Every agent has end_call, so only the platform's advice on when to use it is new."""
        self.tool("end_call", description or "End the conversation.")

    def request(
        self, url: str | None, method: str | None, headers: Entry, arguments: Iterable[str], **more: Any
    ) -> Entry | None:
        """A tool's real request. `more` may have its query, body and timeout."""
        if not url:
            return None
        if query := more.pop("query", None):
            url += ("&" if "?" in url else "?") + urlencode(query, safe="{}")
        url = re.sub(r"\{\{\s*(\S+?)\s*\}\}", r"{{\1}}", url.strip())
        if not re.fullmatch(r"(?i)https?://[^\s/{]+(?:[/?]\S*)?", url):
            self.leave_out("A tool's URL whose host is not fixed. Add the tool's `http` before call_for_real.")
            return None
        host = urlsplit(url).hostname or ""
        url, login = self.keys.url(self._filled(url, arguments, host))
        headers = {name: self.keys.header(name, value, host) for name, value in headers.items()} | login
        more["timeout"] = min(more.get("timeout") or 0, 600)
        request = {"method": method or "POST", "url": url, "headers": headers, **more}
        return {key: value for key, value in request.items() if value}

    def constant(self, name: str, value: Any, url: str | None) -> Any:
        """A value that the platform puts in a tool's request, whatever the model says."""
        host = urlsplit(url or "").hostname
        if is_key(name, value):
            return self.keys.reference(value, name, host)
        if isinstance(value, dict):
            return {key: self.constant(key, each, url) for key, each in value.items()}
        if isinstance(value, list):
            return [self.constant(name, each, url) for each in value]
        return self._filled(value, (), host) if isinstance(value, str) else value

    def _filled(self, text: str, arguments: Iterable[str] = (), host: str | None = None) -> str:
        """The platform's placeholders as ours."""

        def ours(match: re.Match[str]) -> str:
            name = match[1]
            default = self.defaults.get(name)
            if name in arguments:
                return match[0]
            if name in _CALLER_NUMBER:
                return "{{caller_number}}"
            if name.startswith("secret") or (default is not None and is_key(name, default)):
                return self.keys.reference(str(default or match[0]), name.removeprefix("secret"), host)
            if default not in (None, "") and not host:
                self.leave_out(f"The variable {name}: its default value is written in its place.")
                return str(default)
            if _PLATFORM_FILLS.fullmatch(name) or len(name) > 64:
                self.leave_out(f"{match[0]}, which the platform fills. It stays as written.")
                return match[0]
            self.variable(name)
            return f"{{{{vars.{name}}}}}"

        if re.search(r"\{%|\{\{[^{}]*[|#]", text):
            self.leave_out("Template logic, such as {% if %} or a | filter. It stays as written.")
        return PLACEHOLDER.sub(ours, text)

    def definition(self) -> Entry:
        if not self._sections:
            raise Unreadable("has no prompt. Export the agent with its instructions.")
        fields = {key: value for key, value in self.fields.items() if value not in (None, "")}
        for tool in self._tools.values():
            tool["description"] = self._filled(tool.get("description", ""))
        data = {
            "description": shorten(fields.pop("description", ""), 1000),
            "prompt": self._filled("\n\n".join(self._sections)),
            "greeting": self._filled(fields.pop("greeting", "")),
            **fields,
            "tools": list(self._tools.values()),
            "variables": list(self._variables),
        }
        scrubbed: Entry = self.keys.scrub({key: value for key, value in data.items() if value not in ("", [])})
        self.left_out = self.keys.scrub(self.left_out)
        return scrubbed


def schema(given: Entry) -> Entry:
    """A JSON Schema without the keys that are a platform's own."""
    kept = {key: given[key] for key in _SCHEMA_KEYS if given.get(key) not in (None, "", [])}
    if isinstance(given.get("properties"), dict):
        kept["type"] = "object"
        kept["properties"] = {name: schema(each) for name, each in given["properties"].items()}
        if required := [name for name in given.get("required") or () if name in kept["properties"]]:
            kept["required"] = required
    if isinstance(given.get("items"), dict):
        kept["items"] = schema(given["items"])
    return kept | {key: list(map(schema, given[key])) for key in ("anyOf", "oneOf", "allOf") if given.get(key)}
