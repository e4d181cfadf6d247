"""The search behind ``minimize``: several methods, and a controller that shares the budget out."""
