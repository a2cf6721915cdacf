"""Readers and writers: bytes in, documents out. Private to simcore."""
