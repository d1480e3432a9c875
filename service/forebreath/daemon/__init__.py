"""The service: sockets, trainer process, recorder and metrics."""
