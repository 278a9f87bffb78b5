"""Ways in over a wire. Each is a thin adapter on the pipeline, and knows no other."""
