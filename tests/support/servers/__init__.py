"""Generated servers that tests in several folders use, each with its fixtures."""
