"""Somebody else's tools, API or database as a spec.

`mcp`, `openapi` and `database` each make a `Draft`, with `definitions` for its types. The draft
names the shapes that repeat (`repeats`), is laid out (`yaml_text`) and checked, and `save` puts it
on disk, or `adding` inserts it into a spec that is there.
"""
