"""The limits of agenttest.toml, enforced."""
