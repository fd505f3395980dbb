import io

import cv2
import numpy as np
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from retiscreen.reporting.png import grey_png


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=70)))
def test_pillow_and_libpng_read_the_same_pixels_back(pixels):
    for layout in (pixels, pixels.T):
        data = grey_png(layout)
        Image.open(io.BytesIO(data)).verify()
        assert np.array_equal(Image.open(io.BytesIO(data)), layout)
        assert np.array_equal(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED), layout)
