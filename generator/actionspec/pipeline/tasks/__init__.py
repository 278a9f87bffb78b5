"""Calls that run in the background, on pydocket's queue.

`queue` makes tasks and answers requests about them, and `job` runs one. The store keeps them.
"""
