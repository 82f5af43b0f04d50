"""The model prompts, one file each in prompts/."""

from functools import cache
from pathlib import Path

from agenttest_runtime.templates import render_text

_CHECKOUT = Path(__file__).parents[2] / "prompts"
_FOLDER = _CHECKOUT if Path(__file__).parents[1].name == "src" else Path(__file__).with_name("prompt_files")


@cache
def _read(name: str) -> str:
    return (_FOLDER / f"{name}.md").read_text(encoding="utf-8").strip()


def prompt(name: str, /, **values: object) -> str:
    """The prompt in prompts/<name>.md with its `{{placeholders}}` filled."""
    return render_text(_read(name), values)
