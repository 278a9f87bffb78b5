"""Calls that run in the background, on pydocket's queue.

`queue` makes tasks and answers requests about them, `job` runs one, and `records` stores them.
"""
