"""The preset studies."""
