"""A ROS 2 node over `edge_reid.Pipeline`. docs/ros.md is its guide."""
