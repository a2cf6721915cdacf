"""Topology graphs, routing, link loads and bandwidth sharing. Private to simcore."""
