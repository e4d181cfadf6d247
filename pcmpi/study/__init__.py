"""From settings to tasks, and the stages that carry them out."""
