"""Lowers a model, a parallel plan and a runtime to a Program."""
