"""A spec for a database: `catalog` reads its tables, and `convert` writes actions for them."""
