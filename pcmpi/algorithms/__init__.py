"""The metaheuristics, one to a file."""
