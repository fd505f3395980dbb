import zlib

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from retiscreen.io.blobs import Inflated, Joined, LocalFile, Slice

DATA = np.random.default_rng(0).bytes(9000) + bytes(9000) + b"retina" * 500
READS = st.lists(st.tuples(st.integers(0, len(DATA) + 9), st.integers(0, 12000)), min_size=1)


def blob(folder, data):
    (folder / "file").write_bytes(data)
    return LocalFile(str(folder / "file"))


@given(cuts=st.lists(st.integers(0, len(DATA))), reads=READS)
def test_parts_read_as_the_whole(tmp_path_factory, cuts, reads):
    whole, cuts = blob(tmp_path_factory.mktemp("blob"), DATA), [0, *sorted(cuts), len(DATA)]
    joined = Joined([Slice(whole, cuts[i], cuts[i + 1] - cuts[i]) for i in range(len(cuts) - 1)])
    assert [joined.read(at, length) for at, length in reads] == [DATA[at : at + length] for at, length in reads]


@given(block=st.integers(50, 5000), level=st.sampled_from([0, 1, 9]), reads=READS)
def test_a_deflate_stream_reads_in_any_order(tmp_path_factory, block, level, reads):
    stream = Inflated(blob(tmp_path_factory.mktemp("blob"), zlib.compress(DATA, level, -15)), len(DATA))
    stream.BLOCK = block
    assert [stream.read(at, length) for at, length in reads] == [DATA[at : at + length] for at, length in reads]
