"""Selecting a policy for a problem without looking at that problem."""
