"""Getting a file's bytes, and turning them into text."""

import codecs
import hashlib
import json
import warnings
from collections import deque
from collections.abc import Buffer, Iterator
from itertools import chain
from pathlib import Path

from colocast.data.files.limits import check_size
from colocast.data.store import MEMORY, PIECE_BYTES, Content, Store
from colocast.data.text_encoding import ASSUMED_ENCODING, TextEncoding
from colocast.errors import InputError, InputWarning


def read_bytes(path: Path) -> bytes:
    return b"".join(read_pieces(path))


def read_pieces(path: Path) -> Iterator[bytes]:
    try:
        check_size(path.name, path.stat().st_size)
        with path.open("rb") as file:
            # A pipe does not know its size.
            size = 0
            while piece := file.read(PIECE_BYTES):
                check_size(path.name, size := size + len(piece))
                yield piece
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{str(path)!r} has a character that no path can. Correct it.") from None


def decode_text(
    raw: Content,
    name: str,
    declared_encoding: str | None = None,
    default_encoding: TextEncoding | None = None,
    store: Store = MEMORY,
) -> tuple[Content, TextEncoding | None]:
    """Return the text as UTF-8 without a byte-order mark, and the encoding unless it is Unicode.

    `default_encoding` applies to a file that is not Unicode and has no `declared_encoding`.
    """
    # This tells UTF-16 and UTF-32 by a byte-order mark, or by the zero bytes of the first letters.
    unicode_codec = json.detect_encoding(raw[:4])
    extends_ascii = unicode_codec.startswith("utf-8")
    if extends_ascii and all(chunk.isascii() for chunk in store.pieces(raw)):
        return raw, TextEncoding(name=declared_encoding) if declared_encoding else None
    if declared_encoding:
        encoding = TextEncoding(name=declared_encoding)
    elif unicode_codec != "utf-8":
        return _transcode_to_utf8(raw, name, unicode_codec, store), None
    elif _is_utf8(raw, store):
        return raw, None
    else:
        encoding = default_encoding or ASSUMED_ENCODING
    return _transcode_to_utf8(raw, name, encoding.name, store), encoding


def as_utf8(raw: bytes, name: str) -> Content:
    """Return a settings file as UTF-8, with a warning if its encoding had to be guessed."""
    utf8, encoding = decode_text(raw, name)
    if encoding:
        warnings.warn(
            f"{name} is not UTF-8, so its encoding was guessed as {encoding.name} and its "
            "non-ASCII characters may be misread. Save it in UTF-8.",
            InputWarning,
            stacklevel=2,
        )
    return utf8


def _is_utf8(raw: Content, store: Store) -> bool:
    try:
        deque(codecs.iterdecode(store.pieces(raw), "utf-8"), maxlen=0)
    except UnicodeError:
        return False
    return True


def _transcode_to_utf8(raw: Content, name: str, encoding: str, store: Store) -> Content:
    try:
        texts = codecs.iterdecode(store.pieces(raw), _in_pieces(encoding, raw[:4]))
        first_text = next(texts, "").removeprefix("\ufeff")
        return store.join(text.encode() for text in chain([first_text], texts))
    except ValueError, LookupError:
        raise InputError(
            f"{name} cannot be read as text in {encoding[:40]!r}. Save it in UTF-8 or, for a "
            'table, name its encoding: such as `encoding = "gbk"` under [data], or --encoding.'
        ) from None


def _in_pieces(encoding: str, start: bytes) -> str:
    """The codec that decodes a text in pieces as `bytes.decode` would decode it whole."""
    start.decode(encoding, "ignore")  # refuses a codec that is not for text, such as zlib
    codec = codecs.lookup(encoding).name
    marked = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    return f"{codec}-le" if codec in ("utf-16", "utf-32") and not marked else codec


def checksum(raw: Buffer) -> str:
    return hashlib.sha256(raw).hexdigest()
