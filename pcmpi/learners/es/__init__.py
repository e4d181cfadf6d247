"""The evolution strategy, and the structure of its policies."""
