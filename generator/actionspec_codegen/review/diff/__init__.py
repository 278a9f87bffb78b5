"""`codegen diff`: what the changes between two versions of a server mean to its callers."""
