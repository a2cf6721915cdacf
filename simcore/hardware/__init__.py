"""Accelerators, kernels, tensor pages and host links. Private to simcore."""
