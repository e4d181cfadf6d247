"""Features of a running search, from which a policy decides."""
