"""Worker processes and the shared replay buffer: everything that runs episodes."""
