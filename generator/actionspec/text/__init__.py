"""Text that every layer handles: JSON, the spelling of names, and placeholders."""
