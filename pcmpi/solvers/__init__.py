"""Special-purpose solvers for tours and knapsacks, which beat any metaheuristic here."""
