"""Targets, stream checks, status and when to retrain. No sockets and no clock."""
