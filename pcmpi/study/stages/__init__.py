"""The stages that carry a study's tasks out: train, validate, tune and test."""
