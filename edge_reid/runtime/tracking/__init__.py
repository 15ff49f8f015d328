"""From boxes to tracks, and from tracks to people."""
