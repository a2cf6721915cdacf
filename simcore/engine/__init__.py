"""The Program and the one executor that runs it. Private to simcore."""
