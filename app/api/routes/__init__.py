"""The routes, by resource. They check, call the store, and answer."""
