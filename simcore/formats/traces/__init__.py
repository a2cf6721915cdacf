"""Decoders behind the Chakra, Kineto and trace-archive readers."""
