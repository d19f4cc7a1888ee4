"""The exceptions and the warning for what the user can mend."""

MAX_MESSAGE_LENGTH = 4000
_MAX_LINE_LENGTH, _LINE_END_LENGTH = 1000, 350
_OMISSION = " [...] "


def truncate_message(message: str) -> str:
    """Return at most `MAX_MESSAGE_LENGTH` characters of `message`.

    A long line loses its middle, since the cause comes first and the remedy last. The lines that do
    not fit are counted.
    """
    lines, kept, length = message.split("\n"), list[str](), 0
    for line in lines:
        head = line[: _MAX_LINE_LENGTH - _LINE_END_LENGTH - len(_OMISSION)]
        is_short = len(line) <= _MAX_LINE_LENGTH
        kept.append(line if is_short else head + _OMISSION + line[-_LINE_END_LENGTH:])
        length += len(kept[-1]) + 1
        if length > MAX_MESSAGE_LENGTH - 50:
            kept[-1] = f"... and {len(lines) - len(kept) + 1:,} more."
            break
    return "\n".join(kept)


class InputError(ValueError):
    """A fault in the user's data or settings. The message says what, where and how to mend it."""

    def __str__(self) -> str:
        return truncate_message(super().__str__())


class ClusterError(InputError):
    """The dask cluster is unreachable or unusable. No model is at fault, so the whole run stops."""


class InputWarning(UserWarning):
    """Something in the user's data that does not stop the work, but that they should know."""

    def __str__(self) -> str:
        return truncate_message(super().__str__())
