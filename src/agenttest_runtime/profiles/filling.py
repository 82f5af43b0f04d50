"""Filling a test's {{profile.key}} placeholders."""

import re
from collections.abc import Mapping
from typing import Any

from agenttest_runtime.definitions.kinds.profile import Profile
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.reading import validate
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError, nearest
from agenttest_runtime.templates import PLACEHOLDER, as_text

PREFIX = "profile."
_MEANT = re.compile(r'\{\{\s*[Pp]rofile\.[^"}]{0,64}\}{0,2}')
_FREE_FORM = ("arguments", "response", "responses", "value", "equals")
LEFT_ALONE = ("name", "description", "covers")


def default_profile(workspace: Workspace, agent: str) -> str | None:
    """A file that cannot be read may be the default, so it is an error unless another is."""
    found = workspace.read_all(Profile, agent)
    defaults = [name for name, loaded in found.items() if loaded.value and loaded.value.default]
    if len(defaults) > 1:
        raise DefinitionError(f"Both '{defaults[0]}' and '{defaults[1]}' are the default profile. Keep one.")
    if not defaults and (problem := next((loaded.problem for loaded in found.values() if loaded.problem), None)):
        raise DefinitionError(problem)
    return defaults[0] if defaults else None


def keys_in(text: str) -> list[str]:
    names = PLACEHOLDER.findall(text) if PREFIX in text else ()
    return list(dict.fromkeys(name.removeprefix(PREFIX) for name in names if name.startswith(PREFIX)))


def refuse_malformed(text: str) -> None:
    """What was meant as a placeholder must not be sent to the agent as it stands."""
    if "rofile." in text and (meant := _MEANT.search(PLACEHOLDER.sub(_unless_miscased, text))):
        raise DefinitionError(f"{meant[0]} is not a placeholder. Write it like {{{{profile.first_name}}}}.")


def _unless_miscased(match: re.Match[str]) -> str:
    return "" if match[1].startswith(PREFIX) else match[0]


def filled(test: dict[str, Any], values: Mapping[str, Any], source: str) -> Test:
    """The test with its placeholders filled, checked again as its file was."""
    done = {key: part if key in LEFT_ALONE else _fill(part, values, source, key, False) for key, part in test.items()}
    return validate(Test, done, f"With {source}")


def _fill(part: Any, values: Mapping[str, Any], source: str, key: str, typed: bool) -> Any:
    """A free-form value that is one placeholder takes the field with its type. Anywhere else the field is text."""
    typed = typed or key in _FREE_FORM
    if isinstance(part, dict):
        return {
            _fill(name, values, source, "", False): _fill(each, values, source, name, typed)
            for name, each in part.items()
        }
    if isinstance(part, list):
        return [_fill(each, values, source, key, typed) for each in part]
    if not isinstance(part, str) or not (wanted := keys_in(part)):
        return part
    for name in wanted:
        if name not in values:
            raise DefinitionError(f"Nothing fills {{{{profile.{name}}}}} in {source}. {nearest(name, values)}")
    if typed and PLACEHOLDER.fullmatch(part):
        return values[wanted[0]]

    def text_of(match: re.Match[str]) -> str:
        if not match[1].startswith(PREFIX):
            return match[0]
        text = as_text(values[match[1].removeprefix(PREFIX)])
        return _literally(text) if key == "regex" and not typed else text

    return PLACEHOLDER.sub(text_of, part)


def _literally(text: str) -> str:
    return "".join(f"\\{each}" if each in r"\.^$*+?()[]{}|-" else each for each in text)
