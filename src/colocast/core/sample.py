"""A set of patients on whom models are fitted or judged."""

from dataclasses import dataclass, field

from colocast.data.cohort import Cohort
from colocast.data.groupings import Grouping
from colocast.data.outcomes import Outcome
from colocast.numerics.arrays import Bools, Ints


@dataclass(frozen=True)
class Sample:
    """A cohort, its outcome, and the groups within which it is weighted, described or scored."""

    cohort: Cohort
    outcome: Outcome
    censoring: Grouping | None = None
    groupings: dict[str, Grouping] = field(default_factory=dict)
    periods: Grouping | None = None

    def __len__(self) -> int:
        return len(self.cohort)

    def __getitem__(self, patients: Ints | Bools) -> Sample:
        return Sample(
            self.cohort[patients],
            self.outcome[patients],
            self.censoring and self.censoring[patients],
            {name: grouping[patients] for name, grouping in self.groupings.items()},
            self.periods and self.periods[patients],
        )
