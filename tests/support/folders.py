"""A workspace on disk, written the way a user would write it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from agenttest_runtime.definitions.writing import to_yaml

ROOT = Path(__file__).parents[2]
AGENTTEST = [sys.executable, "-m", "agenttest_cli"]


def shared_data(name):
    """A public data set from beside the checkout. The test is skipped where it is absent."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"The data set {name} is not in ../shared/data.")
    return path


class Folder:
    def __init__(self, root):
        self.root = root
        self.settings = {"allow": {"hosts": ["127.0.0.1", "localhost"]}}
        self.configure()

    def __fspath__(self):
        return str(self.root)

    def configure(self, **tables):
        """Merge tables into agenttest.toml, as in `configure(limits={"tokens": 10})`."""
        for name, keys in tables.items():
            self.settings.setdefault(name, {}).update(keys)
        self.write("agenttest.toml", "".join(f"{name} = {_toml(keys)}\n" for name, keys in self.settings.items()))

    def write(self, path, content):
        """Bytes as they are, text without its indentation, and anything else as YAML."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, bytes):
            content = (dedent(content) if isinstance(content, str) else to_yaml(content)).encode()
        file.write_bytes(content)
        return file

    def agent(self, name="clinic", /, **keys):
        return self.write(f"agents/{name}/agent.yaml", keys)

    def test(self, id, script=("Hello",), agent="clinic", caller=None, **keys):
        caller = {"script": list(script), **(caller or {})}
        return self.write(f"agents/{agent}/tests/{id}.yaml", {"name": id, "caller": caller, **keys})

    def cli(self, *args, timeout=120, **options):
        """Run the real command in the workspace. With --json, the result has `.json`."""
        done = subprocess.run(
            [*AGENTTEST, *map(os.fspath, args)],
            cwd=self.root,
            capture_output=True,
            text=True,
            timeout=timeout,
            **options,
        )
        assert "Traceback" not in done.stderr, done.stderr
        if "--json" in args:
            done.json = json.loads(done.stdout)
        return done


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value)
