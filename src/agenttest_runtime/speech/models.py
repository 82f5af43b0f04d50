"""Model files: read from `[speech] models_folder` or the hub's cache, and fetched on first use."""

import os
from pathlib import Path

from agenttest_runtime.definitions.config import Speech
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import Fault, shorten
from agenttest_runtime.folders import expanded


def speech_settings(workspace: Workspace) -> Speech:
    """`[speech]`, with its folder resolved against the workspace."""
    settings = workspace.config.speech
    folder = settings.models_folder
    return settings.changed(models_folder=str(workspace.root / expanded(folder))) if folder else settings


def own_folder(folder: str | None) -> Path:
    """Where models that we convert are kept."""
    return Path(folder) if folder else Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agenttest"


def model_file(repository: str, name: str, folder: str | None) -> Path:
    """A file of a model on Hugging Face. Only a missing one is asked for, behind a progress bar on standard error."""
    if folder and (kept := Path(folder, repository, name)).is_file():
        return kept
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    # Some set HF_HUB_ETAG_TIMEOUT to years, meaning never. httpcore2 2.19 cannot wait longer than 24 days.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)
    try:
        if not folder and isinstance(cached := try_to_load_from_cache(repository, name), str):
            return Path(cached)
        return Path(hf_hub_download(repository, name, local_dir=Path(folder, repository) if folder else None))
    except Exception as error:  # the hub's client raises errors of its own, of its HTTP library and of the system
        raise Fault(
            "test",
            f"Could not fetch {name} of {repository} ({shorten(str(error), 100)}). Check the name and the network, "
            f"or put the file under {repository}/ in the folder that [speech] models_folder names.",
        ) from None
