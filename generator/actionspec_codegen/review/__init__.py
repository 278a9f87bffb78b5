"""What a reviewer is told about a server: `diff` compares two versions, and `lint` judges one.

`sides` reads what is to be reviewed. `compare` finds where two schemas differ, with a value that
shows it, and `diff` says what that means to callers. Both commands give `Finding`s, which `report`
groups and prints.
"""
