"""Running a study as SLURM job arrays."""
