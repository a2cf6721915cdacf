"""Plan search: `space` lists the plans, `branches` bounds them, `tree` picks the best, and `report` words it."""

from simcore.studies.search.report import search

__all__ = ["search"]
