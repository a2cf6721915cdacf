"""The one error that bad input raises, and its wire form."""

from pydantic import BaseModel, ConfigDict


class ErrorInfo(BaseModel):
    """What was found and what was expected, and where."""

    model_config = ConfigDict(frozen=True)

    code: str
    message: str
    file: str | None = None
    line: int | None = None
    field: str | None = None

    def __str__(self) -> str:
        line = None if self.line is None else f"line {self.line}"
        place = ", ".join(part for part in (self.file, line, self.field) if part)
        return f"{place}: {self.message}" if place else self.message


class InputError(Exception):
    """A refusal: the input cannot be forecast, and `info` says why."""

    def __init__(
        self, code: str, message: str, *, file: str | None = None, line: int | None = None, field: str | None = None
    ) -> None:
        super().__init__(code, message)
        self.info = ErrorInfo(
            code=code, message=_printable(message), file=file, line=line, field=field and _printable(field)
        )

    def __str__(self) -> str:
        return str(self.info)


def _printable(text: str) -> str:
    """Messages quote input, which may hold NULs and lone surrogates that no database or JSON encoder takes."""
    return text.replace("\0", "\\0").encode("utf-8", "backslashreplace").decode()


def quoted(text: object, limit: int = 60) -> str:
    """A user's word, short enough for a message."""
    shown = str(text)
    return repr(shown if len(shown) <= limit else shown[:limit] + "...")
