"""Making values that fit a schema, for smoke tests and for the witnesses of a diff."""
