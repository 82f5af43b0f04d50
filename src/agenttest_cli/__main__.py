"""`python -m agenttest_cli` is the `agenttest` command."""

from agenttest_cli.main import main

if __name__ == "__main__":
    main()
