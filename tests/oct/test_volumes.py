"""The order, the distances and the spacing of a volume's B-scans."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from retiscreen.errors import RetiscreenError, Unreadable
from retiscreen.io.files import Files
from retiscreen.oct.details import Details, key_of, read_details
from retiscreen.oct.formats.pages import Pages
from retiscreen.oct.positions import is_raster, offsets_um
from tests.oct_files import PIXELS, RASTER, as_dicom, as_folder, read, save_dicom


def test_b2_comes_before_b10_and_gaps_keep_their_distance(tmp_path):
    volume = read(as_folder(tmp_path, numbers=[4, 9, 10, 11, 13, 20]), Details(fovea_bscan=10))
    assert np.array_equal(volume.stack.pixels, PIXELS)
    assert volume.positions_um == pytest.approx([-2400, -400, 0, 400, 1200, 4000])
    assert volume.stack.slabs == pytest.approx([5, 3, 1, 1.5, 4.5, 7])


@pytest.mark.parametrize("lines", [None, RASTER])
def test_frames_that_are_stored_out_of_order_are_put_in_order_and_keep_their_numbers(tmp_path, lines):
    stored = [0, 2, 4, 1, 3, 5]
    volume = read(as_dicom(tmp_path, stored, lines=lines), Details(fovea_bscan=4), spacing=None)
    assert np.array_equal(volume.stack.pixels, PIXELS)
    assert volume.stack.numbers.tolist() == [1, 4, 2, 5, 3, 6]
    assert volume.positions_um == pytest.approx([-400, 0, 400, 800, 1200, 1600], rel=0.005)
    assert np.array_equal(volume.stack.by_number(PIXELS), PIXELS[stored])
    assert np.array_equal(volume.stack.by_position(PIXELS[stored]), PIXELS)


def test_a_missing_frame_leaves_a_gap_and_a_doubled_one_is_refused(tmp_path):
    assert read(as_dicom(tmp_path, [0, 1, 2, 4, 5])).positions_um == pytest.approx([-1000, -600, -200, 600, 1000])
    with pytest.raises(Unreadable, match="in the same place"):
        read(as_dicom(tmp_path, [0, 1, 1, 2]))


@given(st.permutations(range(7)), st.floats(0, 6.3), st.floats(-1, 1))
def test_a_raster_at_any_angle_and_in_any_order_has_its_true_distances(stored, turn, shear):
    along, between = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    distances = np.array([0, 100, 200, 300, 500, 600, 900])[stored]
    starts = 3000 + np.outer(distances, between + shear * along)
    pages = Pages([PIXELS[0]] * 7, starts=starts, directions=np.tile(along, (7, 1)))
    assert is_raster(pages)
    assert offsets_um(pages) == pytest.approx(distances if stored.index(0) < stored.index(6) else 900 - distances)


def test_dicom_files_with_no_positions_and_no_numbers_are_not_put_in_any_order(tmp_path):
    for name, page in zip("abc", PIXELS, strict=False):
        save_dicom(tmp_path / f"{name}.dcm", page)
    with pytest.raises(Unreadable, match="order is unknown"):
        read(tmp_path)


def test_other_faults_are_named(tmp_path):
    as_folder(tmp_path)
    with pytest.raises(Unreadable, match="spacing is missing: give between_um, across_um"):
        read(tmp_path, Details(spacing=(None, 8, None)), None)
    for spacing in ((400, 0.008, 0.02), (1.2, 8, 20)):  # the second was written 1,200
        with pytest.raises(Unreadable, match="spacings are in microns"):
            read(tmp_path, Details(spacing=spacing))
    with pytest.raises(Unreadable, match="has 6 B-scans, and the table says 7"):
        read(tmp_path, Details(bscans=7))
    Image.fromarray(PIXELS[0]).save(tmp_path / "eye7_b2024.png")
    with pytest.raises(Unreadable, match="B-scans 6 and 2024 are neighbours, and 807 mm apart"):
        read(tmp_path)
    Image.fromarray(PIXELS[0, :100]).save(tmp_path / "eye7_b7.png")
    with pytest.raises(Unreadable, match="1 is 256 by 160 and 7 is 256 by 100"):
        read(tmp_path)
    Image.fromarray(PIXELS[0]).save(tmp_path / "eye7_b07.png")
    with pytest.raises(Unreadable, match="two files are both B-scan 7"):
        read(tmp_path)


def test_the_volume_table_may_repeat_itself_but_not_disagree(tmp_path):
    (path := tmp_path / "t.csv").write_text("Volume;Depth um;fovea_bscan\nA.nii.gz;3,9;0\na;3.9;0\n")
    assert read_details(Files(), str(path)) == {"a": Details(spacing=(None, 3.9, None), fovea_bscan=0)}
    path.write_text("volume\nZo\xeb\n")
    assert key_of("zoe\N{COMBINING DIAERESIS}") in read_details(Files(), str(path))
    path.write_text("volume,depth_um\na,3\na,4\n")
    with pytest.raises(RetiscreenError, match="row 3 disagrees"):
        read_details(Files(), str(path))
