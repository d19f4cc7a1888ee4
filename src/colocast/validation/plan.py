"""The `[validation]` table: which checks to run."""

import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from colocast.data.schema import FileFormat, Schema
from colocast.data.settings import OneOrMore, OneTable, Settings

UpdateMethod = Literal["intercept", "slope"]
# With fewer events, a reason replaces a score.
MIN_SCORED_EVENTS = 10


class Holdout(Settings):
    column: str
    after: float | datetime.date

    def describe(self, schema: Schema) -> str:
        after = f"{self.after:g}" if isinstance(self.after, float) else self.after
        return f"{schema.label(self.column)} after {after}"


class External(FileFormat):
    patients: OneTable
    markers: OneTable = None
    join: OneOrMore[Any] = ()


class Plan(Settings):
    folds: int = Field(default=5, ge=0, le=100, strict=True)
    repeats: int = Field(default=1, ge=1, le=100, strict=True)
    fold_column: str | None = None
    bootstrap: int = Field(default=0, ge=0, le=10_000, strict=True)
    bootstrap_models: OneOrMore[str] | None = None
    holdout: Holdout | None = None
    external: External | None = None
    centre: str | None = None
    censoring_by: OneOrMore[str] = ()
    subgroups: OneOrMore[str] | None = None
    cutoffs: OneOrMore[Annotated[float, Field(gt=0, lt=1)]] = ()
    shuffled_control: bool = False
    period: str | None = None
    update: UpdateMethod | None = None

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if self.folds == 1:
            raise ValueError("`folds` must be 2 or more, or 0 to skip cross-validation.")
        if self.fold_column and {"folds", "repeats"} & self.model_fields_set:
            raise ValueError("`fold_column` fixes the folds. Remove `folds` and `repeats`.")
        if self.folds == 0 and (self.repeats > 1 or self.shuffled_control):
            raise ValueError("`repeats` and `shuffled_control` need `folds` of 2 or more.")
        if self.bootstrap_models and not self.bootstrap:
            raise ValueError("`bootstrap_models` needs a number of resamples in `bootstrap`.")
        return self


def updated_name(model: str) -> str:
    return f"{model}_updated"
