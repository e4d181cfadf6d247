"""Evaluating an objective that is slow, may fail or hang, and must not be evaluated twice."""
