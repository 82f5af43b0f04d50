"""JSONPath, with expressions parsed once."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator

_ONLY_KEYS = re.compile(r"\$(\.[^\W\d][\w-]*)*")


@lru_cache(maxsize=512)
def _compile(path: str) -> Callable[[Any], list[Any]]:
    if _ONLY_KEYS.fullmatch(path):
        # jsonpath-ng cannot parse keys such as `where` or `é`, and most paths are no more than keys.
        return lambda data: _follow(path.split(".")[1:], data)
    from jsonpath_ng.exceptions import JSONPathError
    from jsonpath_ng.ext.parser import parse

    try:
        expression = parse(path)
    except JSONPathError as error:
        raise ValueError(f"'{path}' is not a JSONPath ({error}). Write it like $.choices[0].text") from None
    return lambda data: [match.value for match in expression.find(data)]


def _follow(keys: list[str], data: Any) -> list[Any]:
    for key in keys:
        if not isinstance(data, dict) or key not in data:
            return []
        data = data[key]
    return [data]


def find(path: str, data: Any) -> list[Any]:
    """Every value that the path matches."""
    try:
        return _compile(path)(data)
    except (TypeError, KeyError, IndexError):  # an index or a filter met a value of another shape
        return []


def _checked(path: str) -> str:
    _compile(path)
    return path


JsonPath = Annotated[str, AfterValidator(_checked)]
