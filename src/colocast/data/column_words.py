"""Splitting a column's name, label or level into normalised words."""

import re
import unicodedata

from colocast.data.spelling import split_name


def split_words(text: str) -> list[str]:
    """Return the lower-case words and numbers of `text`, without accents: `OS_5y` is os, 5, y."""
    decomposed = unicodedata.normalize("NFKD", " ".join(split_name(text)))
    unaccented = "".join(char for char in decomposed if not unicodedata.combining(char))
    return re.findall(r"\d+|[a-z]+|[^\W\d_a-z]+", unicodedata.normalize("NFC", unaccented))


def normalize_words(text: str) -> str:
    """Return the words of `text` joined by single spaces, for matching with `\\b` patterns."""
    return " ".join(split_words(text))
