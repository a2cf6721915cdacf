"""Base classes of the documents that users write and read."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from simcore.spec.errors import InputError, quoted

Model = TypeVar("Model", bound=BaseModel)


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a number, found true or false")
    return value


Count = Annotated[int, Field(ge=1, le=2**40), BeforeValidator(_not_a_flag)]
Index = Annotated[int, Field(ge=0, le=2**40), BeforeValidator(_not_a_flag)]
Bytes = Annotated[int, Field(ge=0, le=2**60), BeforeValidator(_not_a_flag)]
Positive = Annotated[float, Field(ge=1e-9, le=1e21), BeforeValidator(_not_a_flag)]
NonNegative = Annotated[float, Field(ge=0, le=1e21), BeforeValidator(_not_a_flag)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_a_flag)]
Label = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]


class Document(BaseModel):
    """Something that we write. Readers ignore fields that a later release adds."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True, protected_namespaces=())


class Input(Document):
    """Something that a user writes. An unknown key is an error that suggests the nearest known one."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        known = cls.__pydantic_fields__
        if isinstance(data, dict):
            for key in data:
                if key not in known:
                    hint = suggestion(str(key), known)
                    context = {"key": quoted(key)[1:-1], "hint": hint, "plausible": not known.keys().isdisjoint(data)}
                    raise PydanticCustomError("unknown_key", "unknown key '{key}'; {hint}", context)
        return data


def suggestion(word: str, known: Iterable[str]) -> str:
    """The nearest known word, or else all of them."""
    names = list(known)
    nearest = get_close_matches(word[:100].lower(), names, n=1, cutoff=0.55)
    return f"did you mean '{nearest[0]}'?" if nearest else f"expected one of {', '.join(names)}"


def parse(model: type[Model], data: object, *, file: str | None = None) -> Model:
    """Validate `data`, or raise an InputError that names the field."""
    if isinstance(data, model):
        return data
    try:
        return model.model_validate(data)
    except ValidationError as invalid:
        raise refusal(invalid.errors(include_url=False), data, file=file) from None


def refusal(errors: Iterable[ErrorDetails], data: object, *, file: str | None = None) -> InputError:
    """The most specific of pydantic's errors: among a union's branches, the one that got furthest into `data`."""
    path, error = max(((_path(error, data), error) for error in errors), key=lambda pair: _depth(*pair))
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "missing":
        message = f"'{path[-1]}' is required but was not given"
    elif error["type"] not in ("unknown_key", "value_error") and not isinstance(error["input"], dict | list):
        message = f"found {quoted(error['input'])}; {message[0].lower()}{message[1:]}"
    code = "unknown-key" if error["type"] == "unknown_key" else "invalid-value"
    return InputError(code, message, file=file, field=".".join(path) or None)


def _depth(path: list[str], error: ErrorDetails) -> tuple[bool, int, bool]:
    """A branch that knows none of the user's keys is the wrong branch, however deep it got."""
    return error.get("ctx", {}).get("plausible", True), len(path), not error["type"].endswith("_type")


def _path(error: ErrorDetails, data: object) -> list[str]:
    """The error's place in the user's own document, without the names that pydantic gives to union branches."""
    path: list[str] = []
    for key in error["loc"]:
        if (isinstance(data, dict) and key in data) or (
            isinstance(data, list) and isinstance(key, int) and key < len(data)
        ):
            data = data[key]
        else:
            continue
        path.append(str(key))
    if error["type"] == "missing":
        path.append(str(error["loc"][-1]))
    if error["type"] == "unknown_key":
        path.append(error["ctx"]["key"])
    return path
