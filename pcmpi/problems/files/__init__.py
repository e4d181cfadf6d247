"""Reading cities and items from the files that people have."""
