"""A typed client of the service. The names listed here are public."""

from importlib import import_module
from typing import TYPE_CHECKING

from app.client.errors import ServiceError

if TYPE_CHECKING:
    from app.client.client import Client

__all__ = ["Client", "ServiceError"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # On first use, so that a command which computes locally never loads the HTTP stack.
        if name != "Client":
            raise AttributeError(f"module 'app.client' has no attribute '{name}'")
        return import_module("app.client.client").Client
