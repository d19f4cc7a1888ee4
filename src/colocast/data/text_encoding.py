"""The character encoding in which a file was read."""

from colocast.data.settings import Settings


class TextEncoding(Settings):
    """A codec's `name`. `is_guessed` is set unless the user or the file itself declared it."""

    name: str
    is_guessed: bool = False


# A table has too few non-ASCII words for a detector, whose guess would also vary between two files
# from one source. This is what Excel writes in Western Europe and the Americas.
ASSUMED_ENCODING = TextEncoding(name="windows-1252", is_guessed=True)
