"""The base of all validated settings, and one-line messages for what is wrong with them."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pcmpi.core.errors import InputError, suggest

Count = Annotated[int, Field(ge=1, le=1_000_000_000)]
CountOrZero = Annotated[int, Field(ge=0, le=1_000_000_000)]
Runs = Annotated[int, Field(ge=1, le=100_000)]
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], values: Mapping[str, Any], prefix: str = "") -> Model:
    """``model`` from ``values``, or an InputError that names the first key at fault."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A misspelt key also makes the real one missing; the spelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        path = [str(step) for step in fault["loc"]]
        key = prefix + ".".join(path)
        if fault["type"] == "extra_forbidden":
            hint = suggest(path[-1], _keys_at(model, path[:-1]))
            raise InputError(f"unknown key {key!r}; {hint}") from None
        reason = fault["msg"].removeprefix("Value error, ")
        plain = not isinstance(fault["input"], Mapping)
        subject = f"{key} = {fault['input']!r}" if plain else key.rstrip(".") or "settings"
        raise InputError(f"{subject}: {reason[0].lower()}{reason[1:]}") from None


def _keys_at(model: Any, path: list[str]) -> list[str]:
    for step in path:
        fields = getattr(model, "model_fields", None)
        model = fields[step].annotation if fields else get_args(model)[-1]
    return list(model.model_fields)


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """``base`` with ``changes`` laid over it, table by table."""
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if nested else value
    return result


def flattened(tables: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as one, with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in tables.items():
        nested = isinstance(value, Mapping)
        flat |= flattened(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat
