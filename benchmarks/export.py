"""Publishing masks to an S3 server on loopback with 30 ms added to each request, beside a loop of `upload_file`."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import boto3
import botocore.handlers
import pandas as pd
import typer

from components.storage.destination import destination_at
from components.storage.publish import export_set
from components.storage.published import published_by
from retiscreen.io.predictions import TABLE
from tests.support import free_port, s3_server

_KILOBYTES = {"mask": 12, "heatmap": 20, "overlay": 70}  # about those of an EyePACS photograph


def main(counts: tuple[int, int] = (40, 400)) -> None:
    keys = {"AWS_ACCESS_KEY_ID": "benchmark", "AWS_SECRET_ACCESS_KEY": "benchmark", "AWS_DEFAULT_REGION": "us-east-1"}
    os.environ.update(keys, AWS_EC2_METADATA_DISABLED="true", AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}")
    botocore.handlers.BUILTIN_HANDLERS.append(("before-send.s3", lambda **_: time.sleep(0.03)))
    with TemporaryDirectory() as scratch, s3_server(Path(scratch)):
        (client := boto3.client("s3")).create_bucket(Bucket="benchmark")
        for count in counts:
            (folder := Path(scratch, str(count))).mkdir()
            table = pd.DataFrame({kind: [f"{kind}{number}" for number in range(count)] for kind in _KILOBYTES})
            table.to_csv(folder / TABLE, index=False)
            for kind, kilobytes in _KILOBYTES.items():
                for name in table[kind]:
                    (folder / name).write_bytes(os.urandom(1000 * kilobytes))
            start = time.perf_counter()
            for path in folder.iterdir():
                client.upload_file(str(path), "benchmark", f"loop{count}/{path.name}")
            middle = time.perf_counter()
            export_set(published_by("export_masks", destination_at("s3://benchmark/ours")), str(count), folder)
            loop, own = middle - start, time.perf_counter() - middle
            print(f"{3 * count} files: loop {loop:.1f} s, ours {own:.2f} s, {loop / own:.1f}x", flush=True)


if __name__ == "__main__":
    typer.run(main)
