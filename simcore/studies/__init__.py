"""Questions that take many forecasts. Private to simcore."""
