"""Where input comes from: files, git commits and live servers."""
