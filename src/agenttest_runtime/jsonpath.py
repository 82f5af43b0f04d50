"""JSONPath, with expressions parsed once."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator

_STEP = re.compile(r"\.([^\W\d][\w-]*)|\[([0-9]{1,9})\]")
_ONLY_STEPS = re.compile(rf"\$(?:{_STEP.pattern})*")


@lru_cache(maxsize=512)
def _compile(path: str) -> Callable[[Any], list[Any]]:
    if _ONLY_STEPS.fullmatch(path):
        # jsonpath-ng cannot parse keys such as `where` or `é`, and most paths are no more than keys and indexes.
        steps = [key or int(index) for key, index in _STEP.findall(path)]
        return lambda data: _follow(steps, data)
    if not path.startswith("$"):  # the parser would take a bare word, or arithmetic
        raise ValueError(f"'{path}' is not a JSONPath. Start it with $, like $.choices[0].text")
    from jsonpath_ng.exceptions import JSONPathError
    from jsonpath_ng.ext.parser import parse

    try:
        expression = parse(path)
    except JSONPathError as error:
        raise ValueError(f"'{path}' is not a JSONPath ({error}). Write it like $.choices[0].text") from None
    return lambda data: [match.value for match in expression.find(data)]


def _follow(steps: list[Any], data: Any) -> list[Any]:
    for step in steps:
        if not isinstance(data, list if isinstance(step, int) else dict):
            return []
        data = data[step]
    return [data]


def find(path: str, data: Any) -> list[Any]:
    """Every value that the path matches."""
    try:
        return _compile(path)(data)
    except TypeError, KeyError, IndexError:  # an index or a filter met a value of another shape
        return []


def checked(path: str) -> str:
    """The path, if it is one. Otherwise a `ValueError`."""
    _compile(path)
    return path


JsonPath = Annotated[str, AfterValidator(checked)]
