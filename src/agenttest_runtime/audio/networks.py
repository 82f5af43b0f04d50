"""The one door to onnxruntime, which sends telemetry unless it is told not to before it is imported."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def session(model: Path | bytes) -> Any:
    """A network on one thread: calls and files are what run side by side."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def packaged(package: str, name: str) -> Path:
    """A file that a library ships, found without the cost of importing the library."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(name=package)
    return Path(spec.origin).parent / name
