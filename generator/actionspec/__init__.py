"""The runtime that generated servers import."""
