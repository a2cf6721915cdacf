"""The engine's version."""

ENGINE_VERSION = "1.0.0"
"""Changes whenever a forecast can change. Stored results are reused only within one version."""
