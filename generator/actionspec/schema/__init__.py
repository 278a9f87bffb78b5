"""JSON Schema as the runtime uses it: walking, validating, explaining and rewriting."""
