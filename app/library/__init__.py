"""Uploads, calibrations, examples and presets."""
