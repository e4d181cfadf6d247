"""Worker processes, their process group, and the memory that they share."""
