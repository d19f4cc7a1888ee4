"""PET images as body-weight SUV, and masks on their grids, from DICOM and research formats.

No message, note or warning from this package holds an identifier, a date or a file's name.
"""

from colocast.radiomics.reading.given import Given
from colocast.radiomics.reading.images import read_image, stored_to_world
from colocast.radiomics.reading.masks import read_mask

__all__ = ["Given", "read_image", "read_mask", "stored_to_world"]
