"""Protocols, records, keyed random numbers, ranking, and the compilation of kernels."""
