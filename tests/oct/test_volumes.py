import struct
import warnings
from contextlib import suppress

import numpy as np
import pydicom
import pytest
from PIL import Image

from retiscreen.errors import RetiscreenError, Unreadable
from retiscreen.io.files import Files
from retiscreen.oct.details import Details, read_details
from retiscreen.oct.formats import read_pages
from retiscreen.oct.scan import to_bscans
from retiscreen.oct.settings import Grid
from retiscreen.oct.synthetic import SPACING_UM, draw_volume
from retiscreen.oct.volumes import find_volumes, read_volume
from tests.support import saved

PIXELS, _, DEPTH = draw_volume(np.random.default_rng(0), cysts=True, subretinal=True)


def read(path, details=None, spacing=SPACING_UM):
    (source,) = find_volumes(Files(), str(path))
    return read_volume(Files(), source, details or Details(), spacing)


def as_folder(folder, suffix=".png", numbers=range(1, 7)):
    for number, page in zip(numbers, PIXELS, strict=True):
        Image.fromarray(page).save(folder / f"eye7_b{number}{suffix}")
    return folder


def as_tiff(folder, pixels=PIXELS):
    first, *rest = map(Image.fromarray, pixels)
    first.save(path := folder / "v.TIF", save_all=True, append_images=rest)
    return path


def as_dicom(folder):
    file, measures, shared = pydicom.Dataset(), pydicom.Dataset(), pydicom.Dataset()
    file.SOPClassUID = pydicom.uid.OphthalmicTomographyImageStorage
    file.set_pixel_data(PIXELS, "MONOCHROME2", 8)
    measures.PixelSpacing, measures.SliceThickness = [0.008, 0.02], 0.015
    shared.PixelMeasuresSequence = [measures]
    file.SharedFunctionalGroupsSequence = [shared]
    file.PerFrameFunctionalGroupsSequence = [pydicom.Dataset() for _ in PIXELS]
    for at, frame in enumerate(file.PerFrameFunctionalGroupsSequence):
        frame.PlanePositionSequence = [pydicom.Dataset()]
        frame.PlanePositionSequence[0].ImagePositionPatient = [0, 0, round(-0.4 * at, 1)]
    file.save_as(path := folder / "v.dcm", enforce_file_format=True)
    return path


def as_vol(folder):
    """Heidelberg's raw export: a header, a fundus picture, then each B-scan under a header with its layers."""
    count, height, width = PIXELS.shape
    layers_end = 256 + 17 * 4 * width
    fields = (
        b"HSF-OCT-103",
        width,
        count,
        height,
        0.02,
        0.4,
        0.008,
        16,
        16,
        0.3,
        0.3,
        30,
        0.0,
        b"OD",
        0,
        3,
        layers_end,
    )
    data = struct.pack("<12s3i3d2i2did4sq2i", *fields).ljust(2048 + 16 * 16, b"\0")
    for at, page in enumerate(PIXELS):
        layers = np.full((17, width), np.finfo("f4").max, "<f4")
        layers[:2] = [[50 + at], [115 + at]]
        head = struct.pack("<12si4d2if", b"HSF-BS-103", layers_end, 0, 2 - 0.4 * at, 5.1, 2 - 0.4 * at, 17, 256, 30)
        data += (
            head.ljust(256, b"\0")
            + layers.tobytes()
            + (np.exp(page / 255 * 8.285 - 8.3) - 2.44e-4).astype("<f4").tobytes()
        )
    (path := folder / "v.vol").write_bytes(data)
    return path


@pytest.mark.parametrize("write", [as_folder, lambda folder: as_folder(folder, ".tif"), as_tiff, as_dicom])
def test_every_format_gives_the_same_volume(tmp_path, write):
    volume = read(write(tmp_path), spacing=None if write is as_dicom else SPACING_UM)
    assert np.array_equal(volume.stack.pixels, PIXELS)
    assert (volume.spacing, volume.fovea) == (pytest.approx(SPACING_UM), (3.5, 127.5))


def test_a_heidelberg_file_brings_its_spacing_and_its_own_surfaces(tmp_path):
    volume = read(as_vol(tmp_path), spacing=None)
    assert np.abs(volume.stack.pixels.astype(int) - PIXELS).max() <= 1
    assert volume.spacing == pytest.approx(SPACING_UM)
    assert [bscan.surfaces[:, 100].tolist() for bscan in to_bscans(volume, Grid())] == [
        [50 + z, 115 + z] for z in range(6)
    ]


def test_b2_comes_before_b10_and_gaps_keep_their_distance(tmp_path):
    volume = read(as_folder(tmp_path, numbers=[2, 9, 10, 11, 20, 100]), Details(fovea_bscan=10))
    assert np.array_equal(volume.stack.pixels, PIXELS)
    assert [bscan.offsets[1, 0] for bscan in to_bscans(volume, Grid())] == pytest.approx([-3.2, -0.4, 0, 0.4, 4, 36])


def test_reading_leaves_the_callers_warning_filters_alone(tmp_path, monkeypatch):
    data = as_tiff(tmp_path).read_bytes()
    before = list(warnings.filters)
    seen = []
    open_image = Image.open
    monkeypatch.setattr(Image, "open", lambda *a, **k: seen.append(list(warnings.filters)) or open_image(*a, **k))
    read_pages(data, "v.tif")
    assert seen == [before]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_compressed_tiff_cut_anywhere_is_refused_or_whole():
    """Compressed, each page's directory follows its pixels."""
    first, *rest = (Image.fromarray(page[80:84, :4]) for page in PIXELS[:3])
    data = saved(first, "TIFF", save_all=True, append_images=rest, compression="tiff_lzw")
    for length in range(len(data)):
        with suppress(Unreadable):
            assert np.array_equal(read_pages(data[:length], "v.tif").pixels, PIXELS[:3, 80:84, :4])
    assert len(read_pages(data, "v.tif").pixels) == 3


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("write", [as_tiff, as_dicom, as_vol])
def test_a_truncated_file_never_passes_for_a_shorter_volume(tmp_path, write):
    data = (path := write(tmp_path)).read_bytes()
    between_pages = [len(data) * sixth // 6 + shift for sixth in range(1, 6) for shift in range(-16, 17, 4)]
    for length in [0, len(data) - 100, *between_pages, *np.random.default_rng(0).integers(len(data) - 100, size=10)]:
        path.write_bytes(data[:length])
        with pytest.raises(Unreadable, match="damaged or cut short"):
            read(path)


def test_other_faults_are_named(tmp_path):
    as_folder(tmp_path)
    with pytest.raises(Unreadable, match="spacing is missing: give between_um, across_um"):
        read(tmp_path, Details(spacing=(None, 8, None)), None)
    for spacing in ((400, 0.008, 0.02), (1.2, 8, 20)):  # the second was written 1,200
        with pytest.raises(Unreadable, match="spacings are in microns"):
            read(tmp_path, Details(spacing=spacing))
    with pytest.raises(Unreadable, match="has 6 B-scans, and the table says 7"):
        read(tmp_path, Details(bscans=7))
    Image.fromarray(PIXELS[0, :100]).save(tmp_path / "eye7_b7.png")
    with pytest.raises(Unreadable, match="1 is 256 by 160 and 7 is 256 by 100"):
        read(tmp_path)
    Image.fromarray(PIXELS[0]).save(tmp_path / "eye7_b07.png")
    with pytest.raises(Unreadable, match="two files are both B-scan 7"):
        read(tmp_path)


def test_the_volume_table_may_repeat_itself_but_not_disagree(tmp_path):
    (path := tmp_path / "t.csv").write_text("Volume;Depth um;fovea_bscan\nA.tif;3,9;0\na;3.9;0\n")
    assert read_details(Files(), str(path)) == {"a": Details(spacing=(None, 3.9, None), fovea_bscan=0)}
    path.write_text("volume,depth_um\na,3\na,4\n")
    with pytest.raises(RetiscreenError, match="row 3 disagrees"):
        read_details(Files(), str(path))


@pytest.mark.parametrize(
    "change",
    [
        lambda p: p,
        lambda p: p.astype(np.uint16) * 16,
        lambda p: np.pad(p[:, 12:], ((0, 0), (12, 0), (0, 0)), constant_values=255),
    ],
)
def test_the_surfaces_are_where_they_were_drawn(tmp_path, change):
    drawn = np.stack([(DEPTH < 0).sum(1), (DEPTH < 1).sum(1)], 1)
    found = np.stack([bscan.surfaces for bscan in to_bscans(read(as_tiff(tmp_path, change(PIXELS))), Grid())])
    assert np.quantile(np.abs(found - drawn), 0.95, axis=(0, 2)).max() <= 3


def test_noise_and_blanks_show_no_retina(tmp_path):
    noise = np.random.default_rng(0).gamma(4, 8, PIXELS.shape[1:]).astype(np.uint8)
    volume = read(as_tiff(tmp_path, [PIXELS[0], noise, 0 * noise, 0 * noise + 255]))
    assert [bscan.gradable for bscan in to_bscans(volume, Grid())] == [True, False, False, False]
