"""Selection, statistics, figures and the report."""
