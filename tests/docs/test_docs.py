"""The manual is true: its examples are valid or are run, its links lead somewhere, and what is generated is current."""

import re
import shlex
import subprocess
import sys
import tomllib
from copy import copy
from pathlib import Path

import pytest

from agenttest_runtime.definitions.base import KINDS
from agenttest_runtime.definitions.config import Config
from agenttest_runtime.definitions.reading import load
from docs.generate import generated
from tests.support.folders import ROOT
from tests.support.processes import running

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def path_of(example):
    found = re.match(r"# (agents/\S+\.yaml)", example)
    return Path(found[1]) if found else None


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_are_valid_and_links_lead_somewhere(page):
    kinds = {kind.folder: kind for kind in KINDS.all().values()}
    for language, text in blocks(page):
        if language == "toml":
            Config.model_validate(tomllib.loads(text))
        elif language == "yaml" and (path := path_of(text)):
            load(kinds[path.parts[2] if len(path.parts) > 3 else "."], text, f"{page.name}: {path}")
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_generated_files_are_current():
    stale = [path for path, text in generated().items() if (ROOT / path).read_text(encoding="utf-8") != text]
    assert stale == [], "Run: python docs/generate.py"


def test_the_tutorial_and_the_sdk_example_run(folder):
    demo = copy(folder)
    demo.root = folder.root / "agenttest-demo"
    with running(folder, "demo", "--serve", PYTHONUNBUFFERED="1") as (served,):
        assert served.ready["as_expected"]
        for language, text in [*blocks(ROOT / "docs/tutorial.md"), *blocks(ROOT / "docs/mcp.md")]:
            if language == "yaml":
                demo.write(path_of(text), text)
            elif language == "sh":
                done = demo.cli(*shlex.split(text, comments=True)[1:])
                assert done.returncode == int("exits with 1" in text), done.stdout
            elif language == "python":
                subprocess.run([sys.executable, "-c", text], cwd=demo.root, check=True)
