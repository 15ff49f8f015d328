"""Scores for retrieval, detection and tracking. Training, export and `eval` all use these."""
