"""Rules and networks that set an algorithm's parameters while it runs."""
