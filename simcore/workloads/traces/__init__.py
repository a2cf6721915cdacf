"""Chakra and Kineto traces, lowered to a Program."""
