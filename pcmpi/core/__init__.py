"""Protocols, records, keyed random numbers and the compiler's one entrance."""
