"""Ways to train a policy, behind one protocol."""
