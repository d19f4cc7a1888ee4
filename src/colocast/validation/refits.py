"""Keeping count of refits, so that one that fails is never dropped silently."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from colocast.core.work import Workers
from colocast.validation.failures import CapturedError, call_capturing
from colocast.validation.scoring import Row

_MOST_REASONS = 3


def attempt_all[Result](
    workers: Workers, title: str, pieces: Sequence[Callable[[int], Result]]
) -> tuple[list[Result | None], Row]:
    """Each piece's result, or None if it failed; and a row for the table of refits."""
    attempts: list[Result | CapturedError] = workers.run(
        title, [partial(call_capturing, piece) for piece in pieces]
    )
    reasons = Counter(result.cause for result in attempts if isinstance(result, CapturedError))
    commonest = " ".join(f"({n}×) {reason}" for reason, n in reasons.most_common(_MOST_REASONS))
    tally = {"refits": len(pieces), "failed": reasons.total(), "reasons": commonest}
    return [None if isinstance(result, CapturedError) else result for result in attempts], tally
