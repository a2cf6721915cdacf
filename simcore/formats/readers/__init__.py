"""One module for each file format, found by `formats.registry` through its `FORMAT`. Private to simcore."""
