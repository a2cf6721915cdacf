"""Runs jobs: a supervisor with a warm engine process in each slot, and two drivers that wake it."""
