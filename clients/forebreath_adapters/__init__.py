"""Adapters to scanners, OpenIGTLink and ROS 2."""
