"""Running a study's tasks, on this machine or on SLURM."""
