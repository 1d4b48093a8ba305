"""What all sections of the config have in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from recfunnel.components.errors import nearest


class Section(BaseModel):
    """An immutable group of settings that answers an unknown key with the nearest valid one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'; did you mean '{nearest(key.lower(), cls.model_fields)}'?")
        return given
