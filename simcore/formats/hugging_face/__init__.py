"""Hugging Face model configurations."""
