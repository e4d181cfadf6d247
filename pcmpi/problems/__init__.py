"""Objectives that turn a batch of candidates into costs, and readers for their files."""
