"""OpenTelemetry traces of the agent: reading, receiving and matching them."""
