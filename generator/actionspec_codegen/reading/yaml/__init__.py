"""YAML as nodes that know their place in the file, and reading values from those nodes."""
