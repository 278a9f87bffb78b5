"""Somebody else's tools or API as a spec.

`mcp` and `openapi` each make a `Draft`, with `definitions` for its types. The draft names the
shapes that repeat (`repeats`), is laid out (`yaml_text`) and checked, and `save` puts it on disk.
"""
