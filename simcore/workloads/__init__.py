"""Lowering of every kind of workload to a Program. Private to simcore."""
