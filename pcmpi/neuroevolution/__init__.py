"""The learners of A. D. Martinez's thesis (2023), which evolve a policy's weights."""
