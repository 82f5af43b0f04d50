"""Filling the templates. Every value is escaped, and the page may load nothing from anywhere else."""

import base64
import hashlib
import json
import re
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, get_args

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from agenttest_runtime.errors import shorten
from agenttest_runtime.metrics.base import METRICS, Family
from agenttest_runtime.metrics.targets import shown
from agenttest_runtime.reports import plain
from agenttest_runtime.reports.changes import KINDS, VERDICTS
from agenttest_runtime.reports.sides import version_label
from agenttest_runtime.templates import as_text

MOST_JSON = 20_000

_FOLDER = Path(__file__).with_name("templates")
_TIME = re.compile(r"(?<![\d:.])(\d\d+):([0-5]\d(?:\.\d+)?)(?![\d:]| ?[ap]\.?m\b)", re.IGNORECASE)
_QUOTED = re.compile(r'("[^"]*"|“[^”]*”)')


@cache
def _asset(name: str) -> Markup:
    return Markup((_FOLDER / name).read_text(encoding="utf-8"))


@cache
def content_policy() -> str:
    """Only our own script may run."""
    digest = base64.b64encode(hashlib.sha256(_asset("page.js").encode()).digest()).decode()
    return (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        "media-src blob:; connect-src 'self' data:; base-uri 'none'; form-action 'self'"
    )


def _seekable(text: str, duration_ms: int | None) -> Markup:
    """A reason whose times are buttons. A time inside a quotation is one that somebody said."""

    def button(match: re.Match[str]) -> str:
        ms = round(1000 * (60 * int(match[1]) + float(match[2])))
        return match[0] if ms > (duration_ms or 0) else f'<button class="time" data-seek="{ms}">{match[0]}</button>'

    if not duration_ms:
        return escape(plain.inert(text))
    parts = [str(escape(part)) for part in _QUOTED.split(plain.inert(text))]
    return Markup("".join(part if place % 2 else _TIME.sub(button, part) for place, part in enumerate(parts)))


def _json(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    return text if len(text) <= MOST_JSON else f"{text[:MOST_JSON]}… and {len(text) - MOST_JSON:,} more characters"


def _when(moment: datetime) -> Markup:
    moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return Markup(f'<time datetime="{moment:%Y-%m-%dT%H:%M:%SZ}">{moment:%Y-%m-%d %H:%M} UTC</time>')


def _lasted(ms: float | None) -> str:
    if ms is None or ms < 1000:
        return plain.number(ms and round(ms), "ms")
    return (
        f"{ms / 1000:.1f} s"
        if ms < 60_000
        else f"{int(ms // 60_000)} min {int(ms // 1000 % 60)} s".removesuffix(" 0 s")
    )


def _value(value: bool | float | str) -> str:
    return plain.words(shown(value)) if isinstance(value, bool | str) else plain.number(value)


def _title(name: str) -> str:
    return metric.title if (metric := METRICS.all().get(name)) else plain.words(name).capitalize()


def _family(name: str) -> str:
    return metric.family if (metric := METRICS.all().get(name)) else "Custom"


def _bands(name: str) -> str:
    bands = metric.bands if (metric := METRICS.all().get(name)) else {}
    return "; ".join(f"{label} {band.describe()}" for label, band in bands.items())


def by_family[T](metrics: dict[str, T]) -> list[tuple[str, T]]:
    return sorted(metrics.items(), key=lambda pair: get_args(Family).index(_family(pair[0])))


def _printable(value: Any) -> Any:
    if type(value) is str and not value.isprintable():
        return plain.inert(value.replace("\r\n", "\n"))
    return "" if value is None else value


@cache
def environment() -> Environment:
    made = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    shared = plain.clock, plain.counted, plain.number, plain.words, shorten, as_text, version_label
    ours = _seekable, _json, _when, _lasted, _value, _title, _family, _bands, by_family
    made.filters |= {each.__name__.lstrip("_"): each for each in (*shared, *ours)}
    made.globals |= {"asset": _asset, "content_policy": content_policy}
    made.globals |= {"case_name": plain.case_name, "KINDS": KINDS, "VERDICTS": VERDICTS}
    return made


def draw(template: str, /, **values: Any) -> Markup:
    return Markup(environment().get_template(f"{template}.html").render(values))
