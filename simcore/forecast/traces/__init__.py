"""Scenarios whose workload is a trace."""
