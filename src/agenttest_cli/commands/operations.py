"""agenttest operations"""

import json

from agenttest_cli.options import JsonOption
from agenttest_cli.terminal import say


def command(json_output: JsonOption = False) -> None:
    """List the other subcommands: one for each operation of the SDK, such as list-tests and publish-agent."""
    from agenttest_sdk.operation import OPERATIONS
    from agenttest_sdk.operations import everything  # noqa: F401  (registers them)

    summaries = {
        name.replace("_", "-"): each.description.partition("\n")[0] for name, each in sorted(OPERATIONS.items())
    }
    say(json.dumps(summaries) if json_output else "\n".join(f"{name:<24}{text}" for name, text in summaries.items()))
