import pytest
from botocore.stub import Stubber

from components.storage import Storage
from components.storage.destination import destination_at
from retiscreen.data.sources import read_source
from retiscreen.errors import Unreadable
from retiscreen.parallel import in_order


def test_a_prefix_is_listed_past_one_page_and_without_its_neighbours(s3, bucket):
    names = [f"{number}.jpg" for number in range(1002)]
    destination = destination_at(f"s3://{bucket}/eyes/")
    list(in_order(lambda name: destination.put(name, name.encode()), names, 8))
    s3.put_object(Bucket=bucket, Key="eyes-old/0.jpg", Body=b"")
    assert {entry.name for entry in Storage().walk(f"s3://{bucket}/eyes")} == {*names}
    assert Storage().read(f"s3://{bucket}/eyes/7.jpg") == b"7.jpg"


def test_a_label_table_in_s3_finds_its_images(s3, bucket):
    for key, body in {"set/labels.csv": b"image,grade\na,1\n", "set/images/a.png": b"x"}.items():
        s3.put_object(Bucket=bucket, Key=key, Body=body)
    assert read_source(Storage(), f"s3://{bucket}/set/labels.csv")["location"].tolist() == [
        f"s3://{bucket}/set/images/a.png"
    ]


def test_one_archived_object_is_unreadable_and_stops_nothing_else(s3, bucket):
    s3.put_object(Bucket=bucket, Key="old.jpg", Body=b"x")
    storage = Storage()
    list(storage.walk(f"s3://{bucket}"))
    with Stubber(storage.s3.client) as stub:
        stub.add_client_error("get_object", "InvalidObjectState", http_status_code=403)
        with pytest.raises(Unreadable, match="InvalidObjectState"):
            storage.read(f"s3://{bucket}/old.jpg")
