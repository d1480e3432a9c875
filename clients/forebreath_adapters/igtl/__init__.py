"""OpenIGTLink, for 3D Slicer and for trackers."""
