"""The prompt agent: a model, a prompt and tools, which we run ourselves."""
