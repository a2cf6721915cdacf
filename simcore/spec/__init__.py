"""Documents and plain records that every other layer speaks in. Private to simcore."""
