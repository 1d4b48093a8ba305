"""Where the work that splits by user is done."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from recfunnel.components.config.section import Section


class DaskSettings(Section):
    """The `address` of a running scheduler, or a count of `workers` to start here. With neither, Dask is not used."""

    address: Annotated[str, Field(min_length=1)] | None = None
    workers: Annotated[int, Field(ge=0, le=256)] = 0

    @model_validator(mode="after")
    def _refuse_both(self) -> Self:
        if self.address and self.workers:
            raise ValueError("give the address of a scheduler or a number of local workers, not both")
        return self
