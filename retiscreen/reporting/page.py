"""A self-contained web page."""

import base64

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from retiscreen.reporting import phrases
from retiscreen.reporting.pictures import jpeg


def page(template: str, **values: object) -> bytes:
    """`template` is a path within the package."""
    options = {"autoescape": True, "trim_blocks": True, "lstrip_blocks": True}
    environment = Environment(loader=PackageLoader("retiscreen", ""), undefined=StrictUndefined, **options)  # type: ignore[arg-type]
    environment.globals["say"] = phrases
    return environment.get_template(template).render(values).encode(errors="replace")


def jpeg_url(pixels: np.ndarray) -> str:
    return data_url(jpeg(np.ascontiguousarray(pixels)), "jpeg")


def data_url(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
