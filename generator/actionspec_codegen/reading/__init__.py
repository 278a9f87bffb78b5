"""What the reader of any key works with: YAML nodes, its scope, and placeholders."""
