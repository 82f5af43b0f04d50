"""A process that analyses files: a line of JSON in, a line of JSON out, until its input closes."""

import json
import os
import sys

from agenttest_runtime.analysis.job import analyze_file


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not pass for an answer
    if hasattr(os, "nice"):
        os.nice(5)  # calls in progress come first
    for line in sys.stdin:
        print(json.dumps(analyze_file(json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main()
