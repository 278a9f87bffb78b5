"""Serving over the process's own standard streams."""
