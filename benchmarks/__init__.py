"""Speed, memory and quality, measured against peers. Run them on a quiet machine."""
