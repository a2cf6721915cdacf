"""Collective algorithms and the library profiles that choose among them. Private to simcore."""
