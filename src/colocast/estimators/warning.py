"""Warning of a doubt in an estimator's input."""

import warnings
from pathlib import Path

from colocast.errors import InputWarning

_OWN_FOLDER = str(Path(__file__).parent)


def warn(text: str) -> None:
    """Blame the caller's line. Python shows a warning once a line, so ours would hide repeats."""
    warnings.warn(text, InputWarning, skip_file_prefixes=(_OWN_FOLDER,))
