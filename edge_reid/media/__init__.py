"""Frames in from files and cameras; JSON lines, MOT text and video out."""
