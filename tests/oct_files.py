"""One drawn volume, written in each format that is read."""

import struct

import metaimageio
import nibabel
import numpy as np
import pydicom
from PIL import Image

from retiscreen.io.files import Files
from retiscreen.oct.details import Details
from retiscreen.oct.synthetic import SPACING_UM, draw_volume
from retiscreen.oct.volumes import find_volumes, read_volume

PIXELS, TRUTH, _ = draw_volume(np.random.default_rng(0), cysts=True, subretinal=True)
LOCALISER = np.random.default_rng(1).integers(256, size=(96, 96), dtype=np.uint8)
RASTER = [((0, 2 - 0.4 * at), (5.1, 2 - 0.4 * at)) for at in range(6)]
STAR = [
    ((2.5 * np.cos(turn), 2.5 * np.sin(turn)), (-2.5 * np.cos(turn), -2.5 * np.sin(turn))) for turn in np.arange(6) / 2
]


def read(path, details=None, spacing=SPACING_UM):
    (source,) = find_volumes(Files(), str(path))
    return read_volume(Files(), source, details or Details(), spacing)


def as_folder(folder, suffix=".png", numbers=range(1, 7), name="eye7_b{}", pixels=PIXELS):
    folder.mkdir(parents=True, exist_ok=True)
    for number, page in zip(numbers, pixels, strict=False):
        Image.fromarray(page).save(folder / (name.format(number) + suffix))
    return folder


def as_tiff(folder, pixels=PIXELS):
    first, *rest = map(Image.fromarray, pixels)
    first.save(folder / "v.TIF", save_all=True, append_images=rest)
    return folder / "v.TIF"


def item(**values):
    dataset = pydicom.Dataset()
    dataset.update(values)
    return [dataset]


def save_dicom(path, pixels, **values):
    (file,) = item(**{"SOPClassUID": pydicom.uid.OphthalmicTomographyImageStorage, "Modality": "OPT"} | values)
    file.set_pixel_data(pixels, "MONOCHROME2", 8)
    file.save_as(path, enforce_file_format=True)
    return path


def as_dicom(folder, stored=range(6), name="v.dcm", lines=None):
    """With `lines`, the frames' places are given on the localiser alone, whose pixels are 10 microns."""
    frames = []
    for at in stored:
        if lines:
            location = item(ReferenceCoordinates=[100.0 * mm for point in lines[at] for mm in point[::-1]])
            frames += item(OphthalmicFrameLocationSequence=location)
        else:
            frames += item(PlanePositionSequence=item(ImagePositionPatient=[0, 0, round(-0.4 * at, 1)]))
    shared = item(PixelMeasuresSequence=item(PixelSpacing=[0.008, 0.02], SliceThickness=0.015))
    groups = {"SharedFunctionalGroupsSequence": shared, "PerFrameFunctionalGroupsSequence": frames}
    return save_dicom(folder / name, PIXELS[list(stored)], **groups)


def as_dicom_series(folder, series="1.2.3"):
    """Without suffixes, and with names that say nothing of the order."""
    for at, page in enumerate(PIXELS):
        place = {"ImagePositionPatient": [0, round(0.4 * at, 1), 0], "PixelSpacing": [0.008, 0.02]}
        save_dicom(folder / f"{series}.{at * 5 % 6}", page, SeriesInstanceUID=series, InstanceNumber=at + 1, **place)
    return folder


def as_vol(folder, lines=RASTER, pattern=3, with_surfaces=True):
    """Heidelberg's raw export: a header, a fundus picture, then each B-scan under a header with its layers."""
    _, height, width = PIXELS.shape
    layers_end = 256 + 17 * 4 * width
    data = struct.pack("<12s3i3d", b"HSF-OCT-103", width, len(lines), height, 0.02, 0.4, 0.008)
    data += struct.pack("<2i2did4sq2i", 16, 16, 0.3, 0.3, 30, 0.0, b"OD", 0, pattern, layers_end)
    data = data.ljust(2048 + 16 * 16, b"\0")
    for at, (start, end) in enumerate(lines):
        layers = np.full((17, width), np.finfo("f4").max, "<f4")
        if with_surfaces:  # which are not the drawn ones
            layers[:2] = [[50 + at], [115 + at]]
        head = struct.pack("<12si4d2if", b"HSF-BS-103", layers_end, *start, *end, 17, 256, 30)
        intensities = np.exp(PIXELS[at] / 255 * 8.285 - 8.3) - 2.44e-4
        data += head.ljust(256, b"\0") + layers.tobytes() + intensities.astype("<f4").tobytes()
    (folder / "v.vol").write_bytes(data)
    return folder / "v.vol"


def as_xml(folder, *series):
    """Heidelberg's XML export, with each series' lines. A line with no end is a circle."""

    def image(kind, pixels, number, context, rest=""):
        name = f"7C{number * 40503 % 65536:04X}A0.tif"
        Image.fromarray(pixels).convert("RGB").save(folder / name)
        return (
            f"<Image><ImageType><Type>{kind}</Type></ImageType><OphthalmicAcquisitionContext>{context}"
            f"</OphthalmicAcquisitionContext><ImageData><ExamURL>file:///C:\\Out\\{name}</ExamURL></ImageData>{rest}</Image>"
        )

    text = ""
    for part, lines in enumerate(series or [RASTER]):
        text += "<Series><Laterality>R</Laterality>"
        text += image("LOCALIZER", LOCALISER, 10 * part + 9, "<ScaleX>0.06</ScaleX><ScaleY>0.06</ScaleY>")
        for at, line in enumerate(lines):
            context = "<ScaleX>0.02</ScaleX><ScaleY>0.008</ScaleY>"
            for tag, (x, y) in zip(("Start", "End"), line, strict=False):
                context += f"<{tag}><Coord><X>{x}</X><Y>{y}</Y></Coord></{tag}>"
            rows = {"ILM": f"3e+038 {f'{50 + at} ' * 255}", "BM": f"{115 + at} " * 256}
            layers = "".join(
                f"<SegLine><Name>{name}</Name><Array>{row}</Array></SegLine>" for name, row in rows.items()
            )
            text += image("OCT", PIXELS[at], 10 * part + at, context, f"<Segmentation>{layers}</Segmentation>")
        text += "</Series>"
    index = f"<HEDX><BODY><Patient><LastName>\xe9</LastName><Study>{text}</Study></Patient></BODY></HEDX>"
    (folder / "7BF0C1D0.xml").write_bytes(index.encode("cp1252"))
    return folder


def as_metaimage(folder, name="oct.mhd", pixels=PIXELS, **fields):
    metaimageio.write(folder / name, pixels, ElementSpacing=np.array([0.02, 0.008, 0.4]), **fields)
    return folder / name


def as_nifti(folder, name="v.nii.gz", axes=(2, 1, 0), unit="mm"):
    steps = np.array(SPACING_UM)[list(axes)] / (1 if unit == "micron" else 1000)
    image = nibabel.Nifti1Image(PIXELS.transpose(axes), np.diag([*steps, 1]))
    image.header.set_xyzt_units(unit)
    image.to_filename(folder / name)
    return folder / name
