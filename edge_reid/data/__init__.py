"""Readers for data sets on disk: labelled crops, scenes with boxes, and MOT sequences."""
