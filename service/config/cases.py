"""How many cases are kept. Alerts past these limits still get their verdicts."""

from typing import Annotated

from pydantic import BaseModel, Field


class CaseSettings(BaseModel):
    max_cases: Annotated[int, Field(ge=1)] = 50_000
    """Of one entity."""
    cases_per_hour: Annotated[int, Field(ge=1)] = 5_000
    """New cases of one entity in each lane, so that a flood of noise crowds out no attack."""
