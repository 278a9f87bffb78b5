"""Jinja templates of the generated package. They get finished names and literals."""
