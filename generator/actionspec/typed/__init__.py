"""Valid JSON as the Python objects that generated code declares."""
