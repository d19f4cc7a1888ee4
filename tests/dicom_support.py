"""Small DICOM series and structure sets, written for the tests."""

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.pixels import pack_bits

FRAME = "1.2.826.0.1.987654.1"
SERIES = "1.2.826.0.1.987654.2"
SECRETS = ("Lovelace", "MRN4711", "987654", "20240301", "2024-03", "Hilltop")
DRUG = {
    "RadiopharmaceuticalStartTime": "100000",
    "RadionuclideTotalDose": 280e6,
    "RadionuclideHalfLife": 3600,
}
# The dose halves in the hour before the scan, so 2,000 Bq/mL × 70,000 g / 140 MBq is SUV 1.
TAGS = {
    "PatientName": "Lovelace^Ada",
    "PatientID": "MRN4711",
    "InstitutionName": "Hilltop",
    "SeriesDescription": "Lovelace PET",
    "Modality": "PT",
    "SeriesInstanceUID": SERIES,
    "FrameOfReferenceUID": FRAME,
    "SeriesNumber": 3,
    "SeriesDate": "20240301",
    "SeriesTime": "110000",
    "AcquisitionDate": "20240301",
    "AcquisitionTime": "110000",
    "PatientWeight": 70,
    "Units": "BQML",
    "DecayCorrection": "START",
    "CorrectedImage": ["DECY", "ATTN"],
    "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
    "PixelSpacing": [2, 4],
    "RescaleSlope": 1,
    "RescaleIntercept": 0,
}


class Each(tuple):
    """A tag's value for each slice in turn."""


def dataset(**tags):
    made = Dataset()
    for keyword, value in tags.items():
        if value is not None:
            setattr(made, keyword, value)
    return made


def write_series(folder, stored=None, *, private=(), syntax=uid.ExplicitVRLittleEndian, **tags):
    """Write `stored` (slice, row, column) under shuffled names, and return the slices' paths.

    Keywords replace tags, and None removes one. `private` holds (tag, VR, value).
    """
    stored = np.full((3, 4, 5), 2000) if stored is None else np.asarray(stored)
    positions = Each([0, 0, 3 * index] for index in range(len(stored)))
    tags = DRUG | TAGS | {"ImagePositionPatient": positions} | tags
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for index, name in enumerate(np.random.default_rng(5).permutation(len(stored))):
        own = {key: value[index] if type(value) is Each else value for key, value in tags.items()}
        drug = {key: own.pop(key) for key in list(own) if key.startswith("Radio")}
        one = dataset(**own, InstanceNumber=int(name))
        one.RadiopharmaceuticalInformationSequence = [dataset(**drug)]
        for tag, vr, value in private:
            one.add_new(tag, vr, value[index] if type(value) is Each else value)
        one.set_pixel_data(stored[index].astype(np.int16), "MONOCHROME2", 16)
        if "NumberOfFrames" in own:
            one.NumberOfFrames = own["NumberOfFrames"]
        if not syntax.is_little_endian:
            one.PixelData = stored[index].astype(">i2").tobytes()
        paths.append(folder / f"Lovelace_{name}_{own['SeriesInstanceUID'][-1]}")
        _save(one, paths[-1], uid.PositronEmissionTomographyImageStorage, syntax)
    return paths


def square(x, y, z):
    """A contour in DICOM's millimetres, from (low, high) along x and y."""
    return [(x[0], y[0], z), (x[1], y[0], z), (x[1], y[1], z), (x[0], y[1], z)]


def write_structures(
    path, structures, *, frame=FRAME, kind="CLOSED_PLANAR", undefined=False, source_series=None
):
    """`structures` maps names to lists of contours. They are numbered from 1."""
    one = dataset(
        Modality="RTSTRUCT",
        PatientName="Lovelace^Ada",
        SpecificCharacterSet="ISO_IR 192",
        SeriesInstanceUID="1.2.826.0.1.987654.99",
        StructureSetROISequence=[],
        ROIContourSequence=[],
    )
    if source_series:
        study = dataset(RTReferencedSeriesSequence=[dataset(SeriesInstanceUID=source_series)])
        one.ReferencedFrameOfReferenceSequence = [dataset(RTReferencedStudySequence=[study])]
    for number, (name, contours) in enumerate(structures.items(), 1):
        one.StructureSetROISequence.append(
            dataset(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
        )
        drawn = [
            dataset(
                ContourGeometricType=kind,
                NumberOfContourPoints=len(points),
                ContourData=np.round(np.ravel(points), 6).tolist(),
            )
            for points in contours
        ]
        one.ROIContourSequence.insert(0, dataset(ReferencedROINumber=number, ContourSequence=drawn))
    one["ROIContourSequence"].is_undefined_length = undefined
    _save(one, path, uid.RTStructureSetStorage, uid.ImplicitVRLittleEndian)
    return path


def write_multiframe(path, sop_class, stored, frame_groups, shared_groups, *, syntax, **tags):
    """Write `stored` (frame, row, column). Groups map a sequence's keyword to its items."""
    image = dataset(**tags)
    image.SharedFunctionalGroupsSequence = [dataset(**shared_groups)]
    image.PerFrameFunctionalGroupsSequence = [dataset(**groups) for groups in frame_groups]
    is_binary = stored.dtype == bool
    pixels = stored.astype(np.uint8) if is_binary else stored
    image.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
    image.NumberOfFrames = len(stored)
    if is_binary:
        image.BitsAllocated, image.BitsStored, image.HighBit = 1, 1, 0
        image.PixelData = pack_bits(pixels)
    if syntax.is_compressed:
        image.compress(syntax, encoding_plugin="pydicom")  # GDCM aborts on odd sizes.
    _save(image, path, sop_class, syntax)
    return path


def make_geometry_groups(pixel_spacing, **measures):
    return {
        "PlaneOrientationSequence": [dataset(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        "PixelMeasuresSequence": [dataset(PixelSpacing=pixel_spacing, **measures)],
    }


def compress(path, syntax):
    """Rewrite a slice with one of GDCM's transfer syntaxes, such as "JPEGLSLossless"."""
    import gdcm

    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.Writer()
    reader.SetFileName(str(path))
    assert reader.Read()
    target = gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax))
    change.SetTransferSyntax(target)
    change.SetInput(reader.GetImage())
    assert change.Change()
    reader.GetFile().GetDataSet().Replace(change.GetOutput().GetDataElement())
    reader.GetFile().GetHeader().SetDataSetTransferSyntax(target)
    writer.SetFile(reader.GetFile())
    writer.SetFileName(str(path))
    assert writer.Write()


def assert_anonymous(*texts):
    assert not [secret for secret in SECRETS for text in texts if secret.upper() in text.upper()]


def _save(one, path, kind, syntax):
    one.SOPClassUID, one.SOPInstanceUID = kind, uid.generate_uid()
    one.file_meta = FileMetaDataset()
    one.file_meta.TransferSyntaxUID = syntax
    one.save_as(path, enforce_file_format=True)
