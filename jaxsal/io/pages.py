"""Self-contained HTML pages. Whatever is put into a template is escaped."""

import base64
from pathlib import Path

import imageio.v3 as iio
import numpy as np


def write_page(path: Path, template: str, **values: object) -> None:
    import jinja2

    pages = jinja2.Environment(loader=jinja2.PackageLoader("jaxsal.io"), autoescape=True)
    path.write_text(pages.get_template(template).render(values), "utf-8", "replace")


def data_uri(image: np.ndarray) -> str:
    encoded = iio.imwrite("<bytes>", image, extension=".jpg", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded).decode()}"
