"""A typed client of the service."""

from app.client.errors import ServiceError

__all__ = ["ServiceError"]
