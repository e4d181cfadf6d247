"""The shipped policies, one file for each algorithm."""
