"""Spoiling whole photographs with Pillow. It shares nothing with the spoiling that the gate is fitted on."""

from collections.abc import Callable
from functools import partial

from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

Spoil = Callable[[Image.Image], Image.Image]


def blurred(pixels_of_512: float, picture: Image.Image) -> Image.Image:
    """A box blur, of the width that spreads as far as a Gaussian of that many pixels on a crop of 512."""
    return picture.filter(ImageFilter.BoxBlur(3**0.5 * pixels_of_512 * picture.height / 512 - 0.5))


def darkened(gain: float, picture: Image.Image) -> Image.Image:
    return ImageEnhance.Brightness(picture).enhance(gain)


def washed_out(veil: float, picture: Image.Image) -> Image.Image:
    field = picture.convert("L").point(lambda level: round(255 * veil) * (level > 10))
    return Image.composite(Image.new("RGB", picture.size, (225, 215, 205)), picture, field)


def half_covered(side: str, colour: tuple[int, int, int], picture: Image.Image) -> Image.Image:
    width, height = picture.size
    box = {"top": (0, 0, width, height / 2), "left": (0, 0, width / 2, height), "right": (width / 2, 0, width, height)}
    cover = Image.new("L", picture.size)
    ImageDraw.Draw(cover).rectangle(box[side], 255)
    field = Image.composite(cover, Image.new("L", picture.size), picture.convert("L").point(lambda v: 255 * (v > 10)))
    return Image.composite(Image.new("RGB", picture.size, colour), picture, field)


def greyed(colour_left: float, picture: Image.Image) -> Image.Image:
    return ImageEnhance.Color(picture).enhance(colour_left)


SPOILS: dict[str, Spoil] = {
    **{f"blurred by {sigma} px": partial(blurred, sigma) for sigma in (1.2, 2.5, 5)},
    **{f"darkened to {gain}": partial(darkened, gain) for gain in (0.5, 0.25, 0.1)},
    **{f"washed out by {veil}": partial(washed_out, veil) for veil in (0.25, 0.5, 0.75)},
    "top half black": partial(half_covered, "top", (0, 0, 0)),
    "left half in shadow": partial(half_covered, "left", (40, 22, 14)),
    "right half under a lid": partial(half_covered, "right", (190, 130, 100)),
    **{f"colour cut to {left}": partial(greyed, left) for left in (0.4, 0.15, 0)},
}
