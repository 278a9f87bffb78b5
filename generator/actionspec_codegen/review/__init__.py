"""What a reviewer is told: `diff` compares two contracts, `lint` judges one, `printers` show it.

A schema diff goes `inclusion` (where is the proof missing?) → `witness` (a value that shows it)
→ `differences` (one for each edit) → `schema_rules` (what it means to a caller).
"""
