"""The service and its clients."""
