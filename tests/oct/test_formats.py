"""Each format gives the volume that was written, or is refused."""

import warnings
from contextlib import suppress
from functools import partial

import eyepy
import nibabel
import numpy as np
import pytest
from PIL import Image

from retiscreen.errors import RetiscreenError, Unreadable
from retiscreen.io.files import Files
from retiscreen.oct.formats.pages import decoding
from retiscreen.oct.formats.pictures import read_pictures
from retiscreen.oct.synthetic import SPACING_UM
from retiscreen.oct.volumes import find_masks, read_stack
from tests import oct_files as write
from tests.oct_files import PIXELS, RASTER, STAR, TRUTH, read
from tests.support import saved

WITHOUT_SPACING = [write.as_folder, partial(write.as_folder, suffix=".tif"), write.as_tiff]
WITH_SPACING = [
    write.as_dicom,
    partial(write.as_dicom, name="IM000001"),
    partial(write.as_dicom, lines=RASTER),
    write.as_dicom_series,
    write.as_xml,
    write.as_metaimage,
    partial(write.as_metaimage, name="v.mha", CompressedData=True),
    write.as_nifti,
    partial(write.as_nifti, name="v.nii", axes=(2, 0, 1), unit="micron"),
]


@pytest.mark.parametrize("form", WITHOUT_SPACING + WITH_SPACING)
def test_every_format_gives_the_same_volume(tmp_path, form):
    volume = read(form(tmp_path), spacing=SPACING_UM if form in WITHOUT_SPACING else None)
    assert np.array_equal(volume.stack.pixels, PIXELS)
    assert volume.stack.numbers.tolist() == [1, 2, 3, 4, 5, 6]
    assert volume.spacing == pytest.approx(SPACING_UM, rel=0.005)
    assert volume.fovea == pytest.approx((3.5, 127.5))


@pytest.mark.parametrize(
    ("form", "theirs"), [(write.as_vol, eyepy.import_heyex_vol), (write.as_xml, eyepy.import_heyex_xml)]
)
def test_a_heidelberg_export_gives_what_eyepy_makes_of_it(tmp_path, form, theirs):
    path = form(tmp_path)
    volume, expected = read(path, spacing=None), theirs(path)
    assert np.abs(volume.stack.pixels.astype(int) - PIXELS).max() <= 1
    assert np.array_equal(volume.stack.pixels, expected.data)
    assert volume.spacing == pytest.approx(1000 * np.array([expected.scale_z, expected.scale_y, expected.scale_x]))
    assert volume.stack.surfaces[:, :, 100].T.tolist() == [[50 + at, 115 + at] for at in range(6)]
    assert np.array_equal(volume.stack.surfaces[0], expected.layers["ILM"].data, equal_nan=True)


def test_a_cirrus_cube_is_turned_upright_and_spans_6_by_6_by_2_mm(tmp_path):
    cube = np.random.default_rng(0).integers(256, size=(4, 1024, 50), dtype=np.uint8)
    path = tmp_path / "P1_Macular Cube 50x4_1-2-2026_9-8-7_OD_sn1_cube_z.img"
    path.write_bytes(cube[:, ::-1, ::-1].tobytes())
    volume = read(path, spacing=None)
    assert np.array_equal(volume.stack.pixels, cube)
    assert np.multiply(volume.spacing, cube.shape) == pytest.approx([6000, 2000, 6000])
    path.write_bytes(cube[:3].tobytes())
    with pytest.raises(Unreadable, match="damaged or cut short"):
        read(path)


@pytest.mark.parametrize(
    "form",
    [
        partial(write.as_vol, lines=RASTER[:1], pattern=1),
        partial(write.as_vol, lines=RASTER[:1], pattern=2),
        partial(write.as_vol, lines=STAR, pattern=5),
        partial(write.as_vol, lines=STAR, pattern=0),
        partial(write.as_dicom, lines=STAR),
        partial(write.as_dicom, stored=[0]),
        lambda folder: write.as_xml(folder, STAR),
        lambda folder: write.as_xml(folder, RASTER[:1] * 3),
        lambda folder: write.as_xml(folder, [[(1, 1)], [(1, 2)]]),
    ],
)
def test_lines_circles_and_stars_are_no_volume_whatever_spacing_is_given(tmp_path, form):
    path = form(tmp_path)
    for spacing in (None, SPACING_UM):
        volume = read(path, spacing=spacing)
        assert (volume.is_raster, volume.spacing) == (False, pytest.approx((0, 8, 20)))
        assert np.abs(volume.stack.pixels[0].astype(int) - PIXELS[0]).max() <= 1


def test_a_palette_gives_a_bscan_its_greys_and_a_mask_its_numbers(tmp_path):
    greys = np.random.default_rng(0).permutation(256).astype(np.uint8)
    for folder, indices in (("scan", np.argsort(greys).astype(np.uint8)[PIXELS]), ("mask", TRUTH)):
        (tmp_path / folder).mkdir()
        for at, page in enumerate(indices):
            image = Image.fromarray(page)
            image.putpalette(greys.repeat(3).tobytes())
            image.save(tmp_path / folder / f"{at}.png")
    assert np.array_equal(read(tmp_path / "scan").stack.pixels, PIXELS)
    assert np.array_equal(read_stack(Files(), *find_masks(Files(), str(tmp_path / "mask"))).pixels, TRUTH)


def test_a_spacing_of_1_is_none_and_a_wrong_header_is_not_believed(tmp_path):
    nibabel.Nifti1Image(PIXELS.T, np.eye(4)).to_filename(tmp_path / "v.nii")
    assert read(tmp_path / "v.nii").spacing == SPACING_UM
    path = write.as_metaimage(tmp_path, pixels=PIXELS.astype(np.uint16))
    header = path.read_text()
    for old, new, message in [
        ("MET_USHORT", "MET_UCHAR", "has 491,520 bytes, and its header describes 245,760"),
        ("256 160 6", "256000 160000 6", "over the limit"),
        ("oct.raw", str(tmp_path / "oct.raw"), "not in one file beside it"),
        ("oct.raw", "gone.raw", "gone.raw: the file is missing"),
    ]:
        path.write_text(header.replace(old, new))
        with pytest.raises(Unreadable, match=message):
            read(path)


def test_reading_leaves_the_callers_warning_filters_alone(tmp_path, monkeypatch):
    data = write.as_tiff(tmp_path).read_bytes()
    before = list(warnings.filters)
    seen = []
    open_image = Image.open
    monkeypatch.setattr(Image, "open", lambda *a, **k: seen.append(list(warnings.filters)) or open_image(*a, **k))
    read_pictures(data)
    assert seen == [before]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_compressed_tiff_cut_anywhere_is_refused_or_whole():
    """Compressed, each page's directory follows its pixels."""
    first, *rest = (Image.fromarray(page[80:84, :4]) for page in PIXELS[:3])
    data = saved(first, "TIFF", save_all=True, append_images=rest, compression="tiff_lzw")
    for length in range(len(data)):
        pages = None
        with suppress(Unreadable), decoding("v.tif"):
            pages = read_pictures(data[:length]).pixels
        assert pages is None or np.array_equal(pages, PIXELS[:3, 80:84, :4])
    assert len(read_pictures(data).pixels) == 3


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "form", [write.as_tiff, write.as_dicom, write.as_vol, write.as_nifti, partial(write.as_metaimage, name="v.mha")]
)
def test_a_truncated_file_never_passes_for_a_shorter_volume(tmp_path, form):
    path = form(tmp_path)
    data = path.read_bytes()
    between_pages = [len(data) * sixth // 6 + shift for sixth in range(1, 6) for shift in range(-16, 17, 8)]
    for length in [0, len(data) - 100, *between_pages, *np.random.default_rng(0).integers(len(data) - 100, size=10)]:
        path.write_bytes(data[:length])
        with pytest.raises(RetiscreenError, match=r"damaged or cut short|not a MetaImage header"):
            read(path)
