"""Which files make a scan, and what is said of the rest."""

import random

import numpy as np
import pydicom
import pytest
from PIL import Image

from retiscreen.errors import Unreadable
from retiscreen.io.files import Files
from retiscreen.oct.sorting import sort_files, sort_inputs
from retiscreen.oct.volumes import find_masks, read_stack
from tests import oct_files as write
from tests.oct_files import LOCALISER, PIXELS, RASTER, TRUTH, read

CUBE = "P1_Macular Cube 8x2_OD_sn1"
STRAYS = [
    "letter 2024.jpg",
    "NIR1.tif",
    "preview.png",
    "eye7_b2 - Copy.png",
    "notes.txt",
    "d.mat",
    "disk.img",
    "README",
]


def sort(folder):
    contents = sort_files(Files(), str(folder))
    return [source.name for source in contents.sources], {other.name: other.status for other in contents.others}


def drop(folder, *names):
    for name in names:
        if name.endswith((".jpg", ".png", ".tif")):
            Image.fromarray(PIXELS[0]).save(folder / name)
        else:
            (folder / name).write_bytes(b"?" * 200)


@pytest.mark.parametrize("seed", range(12))
def test_every_file_is_in_one_scan_or_listed_and_strays_change_no_volume(tmp_path, seed):
    forms = [write.as_folder, write.as_dicom_series, write.as_xml, write.as_metaimage, write.as_nifti, write.as_tiff]
    forms[seed % len(forms)](tmp_path)
    strays = random.Random(seed).sample(STRAYS, 4)
    drop(tmp_path, *strays)
    contents = sort_files(Files(), str(tmp_path))
    listed = [*(place for source in contents.sources for place in source.locations)]
    listed += [other.location for other in contents.others]
    assert sorted(listed) == sorted(map(str, tmp_path.iterdir()))
    assert set(strays) <= {other.name for other in contents.others if other.reason}
    volume = read(tmp_path)
    assert np.array_equal(volume.stack.pixels, PIXELS)
    assert volume.positions_um == pytest.approx(np.arange(-1000, 1001, 400))


def test_what_may_be_a_scan_is_unreadable_and_the_rest_is_set_aside(tmp_path):
    drop(write.as_folder(tmp_path / "eye"), "letter 2024.jpg", "letter 2025.jpg")
    drop(tmp_path, "d.mat", "c.img", "notes.txt", "logo.png")
    aside = dict.fromkeys(["eye/letter 2024.jpg", "eye/letter 2025.jpg", "notes.txt", "logo.png"], "set_aside")
    assert sort(tmp_path) == (["eye"], aside | {"d.mat": "unreadable", "c.img": "unreadable"})


def test_localisers_are_set_aside(tmp_path):
    numbered = write.as_folder(tmp_path / "numbered", name="B{}", suffix=".tif")
    write.as_folder(numbered, name="NIR{}", suffix=".tif")
    Image.fromarray(LOCALISER).save(numbered / "B0.tif")
    photograph = {"SOPClassUID": pydicom.uid.OphthalmicPhotography8BitImageStorage, "Modality": "OP"}
    write.save_dicom(tmp_path / "fundus.dcm", LOCALISER, **photograph)
    write.as_dicom(tmp_path)
    for ending in ("cube_z.img", "cube_raw.img", "lslo.bin"):
        (tmp_path / f"{CUBE}_{ending}").write_bytes(bytes(8 * 2 * 1024))
    names, others = sort(tmp_path)
    assert (names, set(others.values()), len(others)) == ([f"{CUBE}_cube_z", "v", "numbered"], {"set_aside"}, 10)
    assert np.array_equal(read(numbered).stack.pixels, PIXELS)


@pytest.mark.parametrize(
    "names",
    [
        ["7C01AA90", "7C03B1E0", "7C05C2F4"],
        ["7C01AA90", "7C02AA90", "7C04AA90"],
        ["left", "right"],
        ["DME-30521-1", "DME-30521-2", "DME-81160-1"],
    ],
)
def test_no_order_is_guessed_from_names_that_are_not_a_sequence(tmp_path, names):
    with pytest.raises(Unreadable, match="not a sequence"):
        read(write.as_folder(tmp_path, numbers=names, name="{}"))


@pytest.mark.parametrize("name", ["scan_{:03}_of_006", "b{:07}", "{0}{0}0101_1015{0}9_{0}", "Nir_{}"])
def test_the_number_that_counts_is_found(tmp_path, name):
    assert np.array_equal(read(write.as_folder(tmp_path, name=name)).stack.pixels, PIXELS)


def test_several_scans_in_one_folder_are_kept_apart(tmp_path):
    for eye in ("OD", "OS"):
        write.as_folder(tmp_path / "a", name=eye + "_{}")
    for folder in "bc":
        (tmp_path / folder).mkdir()
    for series in ("1.2.3", "1.2.4"):
        write.as_dicom_series(tmp_path / "b", series)
    write.as_xml(tmp_path / "c", RASTER, RASTER[:1])
    sources = sort_files(Files(), str(tmp_path)).sources
    counts = {source.name: len(read_stack(Files(), source).pixels) for source in sources}
    assert counts == {"a/od_#": 6, "a/os_#": 6, "b/1.2.3.0": 6, "b/1.2.4.0": 6, "c/7BF0C1D0-1": 6, "c/7BF0C1D0-2": 1}


def test_the_two_eyes_of_one_dicom_series_are_not_one_volume(tmp_path):
    for number, eye in enumerate("RL"):
        values = {"SeriesInstanceUID": "1.2", "InstanceNumber": number, "ImageLaterality": eye}
        write.save_dicom(tmp_path / f"{eye}.dcm", PIXELS[0], **values)
    assert sort(tmp_path) == (["L", "R"], {})


@pytest.mark.parametrize("form", [write.as_folder, write.as_dicom_series, write.as_xml])
def test_a_volume_does_not_pass_without_an_emptied_bscan(tmp_path, form):
    (source,) = sort_files(Files(), str(form(tmp_path))).sources
    open(source.locations[2], "wb").close()
    with pytest.raises(Unreadable, match="damaged or cut short"):
        read(tmp_path)


def test_a_retouch_folder_is_both_the_scan_and_its_masks(tmp_path):
    write.as_metaimage(tmp_path)
    write.as_metaimage(tmp_path, "reference.mhd", TRUTH)
    assert sort(tmp_path) == (["oct"], {"reference.mhd": "set_aside", "reference.raw": "set_aside"})
    (masks,) = find_masks(Files(), str(tmp_path))
    assert masks.name == "oct"
    assert np.array_equal(read_stack(Files(), masks).pixels, TRUTH)
    assert not sort_inputs(Files(), [str(tmp_path / "oct.mhd"), str(tmp_path / "oct.raw")]).others
