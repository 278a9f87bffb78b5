# The suite names its tools `test_*`, so their handler files look like tests.
collect_ignore = ["package"]
