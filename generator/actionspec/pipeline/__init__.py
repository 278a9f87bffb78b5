"""The one path that every call takes, whichever surface it came from."""
