"""The tables, and the ways into them."""
