import hashlib
import shutil
from pathlib import Path

import pandas as pd

from retiscreen.data.crop_set import CropSet
from tests.support import crop_set

GEOMETRY_0_2 = "width,height,centre_x,centre_y,radius_x,radius_y,left,top,right,bottom"
SHARD_COLUMNS_0_2 = f"status,reason,shard,offset,length,crop_hash,{GEOMETRY_0_2}"


def test_the_index_has_the_hash_of_each_photographs_file(small_crops):
    rows = CropSet.open(small_crops.folder).rows
    expected = [hashlib.sha256(Path(location).read_bytes()).hexdigest()[:20] for location in rows["location"]]
    assert rows["source_hash"].tolist() == expected


def test_a_folder_with_the_columns_of_version_0_2_opens_and_is_brought_up_to_date(small_set, small_crops, tmp_path):
    folder = shutil.copytree(small_crops.folder, tmp_path / "crops")
    for path in folder.glob("*.csv"):
        first = "image,grade,patient,eye,split,table,location,digest" if path.name == "index.csv" else "key"
        table = pd.read_csv(path, dtype=str, na_filter=False)
        table[f"{first},{SHARD_COLUMNS_0_2}".split(",")].to_csv(path, index=False)
    old = CropSet.open(folder)
    assert set(old.rows["source_hash"]) == {""}
    assert old.crop(old.rows.iloc[3]).jpeg == small_crops.crop(small_crops.rows.iloc[3]).jpeg
    assert crop_set(small_set / "labels.csv", folder).rows.equals(small_crops.rows)
