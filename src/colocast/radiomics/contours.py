"""Pictures of each contour in three planes, and the page that gathers them for review."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image, ImageDraw, ImageFont

from colocast.numerics.arrays import Bools
from colocast.radiomics.features.region import bounding_box
from colocast.radiomics.segmentation import Tumour
from colocast.radiomics.volume import Volume

_PIXELS, _GAP = 220, 6
_MARGIN_MM, _LEAST_MM = 40.0, 140.0
# Black is this many times the tumour's SUVmax, so that a hotter neighbour stands out.
_BLACK = 1.3
_OUTLINE, _OUTSIDE, _LETTER = (213, 94, 0), (226, 232, 238), (0, 135, 98)
_INPUT_OUTLINE = (0, 114, 178)
# Each plane's axes across and down, and the sides that are at its left and top.
_PLANES = ((0, 1, "R", "A"), (0, 2, "R", "S"), (1, 2, "A", "S"))


def picture(volume: Volume, tumour: Tumour, input_mask: Bools | None = None) -> str:
    """Axial, coronal and sagittal planes through SUVmax, as a PNG in base 64.

    `input_mask`, which holds the tumour, is outlined too.
    """
    box = bounding_box(tumour.mask if input_mask is None else input_mask) or ()
    ends = np.array([(part.start, part.stop - 1) for part in box])
    centre = ends.mean(axis=1)
    width = max((np.ptp(ends, axis=1) * volume.spacing).max() + 2 * _MARGIN_MM, _LEAST_MM)
    # Indices fall from left to right and from top to bottom, as a radiologist reads a scan.
    offsets = np.linspace(width / 2, -width / 2, _PIXELS)
    along = np.rint(centre[:, None] + offsets / volume.spacing[:, None]).astype(int)
    sizes = np.array(volume.values.shape)[:, None]
    inside, along = (along >= 0) & (along < sizes), along.clip(0, sizes - 1)
    black = _BLACK * volume.values[tumour.peak] or 1
    font = ImageFont.load_default(16)
    sheet = Image.new("RGB", (3 * _PIXELS + 2 * _GAP, _PIXELS), "white")
    for place, (across, down, left, top) in enumerate(_PLANES):
        index: list[Any] = list(tumour.peak)
        index[across], index[down] = along[across], along[down][:, None]
        seen = inside[across] & inside[down][:, None]
        grey = 255 * (1 - np.clip(np.nan_to_num(volume.values[tuple(index)]) / black, 0, 1))
        pixels, region = np.dstack([grey] * 3).astype(np.uint8), tumour.mask[tuple(index)] & seen
        pixels[~seen] = _OUTSIDE
        if input_mask is not None:
            # Drawn just outside the mask, so that it shows where the two coincide.
            drawn = input_mask[tuple(index)] & seen
            pixels[_dilate_region(drawn) & ~drawn] = _INPUT_OUTLINE
        pixels[region & _dilate_region(~region)] = _OUTLINE
        start = place * (_PIXELS + _GAP)
        sheet.paste(Image.fromarray(pixels), (start, 0))
        draw = ImageDraw.Draw(sheet)
        draw.text((start + 3, _PIXELS / 2), left, _LETTER, anchor="lm", font=font)
        draw.text((start + _PIXELS / 2, 3), top, _LETTER, anchor="mt", font=font)
    png = io.BytesIO()
    sheet.save(png, "PNG")
    return base64.b64encode(png.getvalue()).decode()


def _dilate_region(region: Bools) -> Bools:
    """Return `region` grown by two pixels, faster than SciPy's general routine does."""
    for _ in range(2):
        source, region = region, region.copy()
        region[1:] |= source[:-1]
        region[:-1] |= source[1:]
        region[:, 1:] |= source[:, :-1]
        region[:, :-1] |= source[:, 1:]
    return region


def review_page(
    cases: Sequence[Mapping[str, Any]], extraction: str, simulated: bool, warnings: Sequence[str]
) -> bytes:
    """Each case has a table's row; and, if delineated, `picture`, `suv`, `ml` and `kept`."""
    environment = Environment(loader=PackageLoader("colocast.radiomics", ""), autoescape=True)
    ordered = sorted(cases, key=lambda case: (not case["problem"], not case.get("doubtful")))
    page = environment.get_template("contours.html")
    return page.render(
        cases=ordered, extraction=extraction, simulated=simulated, warnings=warnings
    ).encode()
