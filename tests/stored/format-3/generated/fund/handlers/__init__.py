"""One file for each action. These are yours: no build changes or removes them."""
