"""The functions that ``import pcmpi`` offers."""
