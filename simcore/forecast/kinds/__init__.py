"""One module for each kind of workload, each with a `prepare`. Private to simcore."""
