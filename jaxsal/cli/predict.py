"""`jaxsal predict`."""

from argparse import Namespace
from pathlib import Path

from jaxsal.cli import report
from jaxsal.cli.arguments import FORMATS
from jaxsal.errors import InputError, require
from jaxsal.inference.api import DEFAULT_MODEL, SPHERE_WIDTH, get_predictor, predict
from jaxsal.io.files import by_stem, files_in
from jaxsal.io.images import IMAGE_SUFFIXES, read_image
from jaxsal.io.pictures import is_our_map, write_array, write_map, write_overlay


def run(arguments: Namespace) -> int:
    """A bad image is reported and the rest are still done."""
    images, model = _images(arguments.inputs), arguments.model or DEFAULT_MODEL
    outputs = {
        image: {kind: arguments.out / (image.stem + FORMATS[kind]) for kind in arguments.save}
        for image in images
    }
    inputs = {_identity(image) for image in images}
    for path in (path for paths in outputs.values() for path in paths.values() if path.exists()):
        require(_identity(path) not in inputs, f"{path} is an input; choose another --out")
        require(
            path.suffix != ".png" or is_our_map(path),
            f"{path} is not an earlier map of jaxsal's; move it or choose another --out",
        )
    get_predictor(model)
    arguments.out.mkdir(parents=True, exist_ok=True)

    failed = False
    for image, paths in outputs.items():
        try:
            _write(image, paths, model, arguments)
            print(*paths.values())
        except InputError as error:
            report(error)
            failed = True
    return int(failed)


def _write(image: Path, paths: dict[str, Path], model: str, arguments: Namespace) -> None:
    width = arguments.sphere_width or SPHERE_WIDTH
    density = predict(image, model=model, projection=arguments.projection, sphere_width=width)
    if "npy" in paths:
        write_array(paths["npy"], density)
    if "png" in paths:
        write_map(paths["png"], density)
    if "overlay" in paths:
        write_overlay(paths["overlay"], read_image(image, density.shape), density)


def _images(inputs: list[Path]) -> list[Path]:
    images: dict[Path, Path] = {}
    for path in inputs:
        require(path.exists(), f"no such file or folder: {path}")
        found = files_in(path, IMAGE_SUFFIXES) if path.is_dir() else [path]
        require(found, f"{path} holds no images")
        images |= {image.absolute(): image for image in found}
    return list(by_stem(list(images.values())).values())


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
