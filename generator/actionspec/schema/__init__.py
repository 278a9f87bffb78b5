"""JSON Schema as the runtime uses it: walking a schema, validating, and explaining a refusal."""
