"""Plan search: `space` lists the plans, `tree` bounds and forecasts them, and `report` says what was found."""

from simcore.studies.search.report import search

__all__ = ["search"]
