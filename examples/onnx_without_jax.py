"""Run an exported model with only onnxruntime, NumPy and Pillow.

jaxsal export lite --out lite.onnx
python examples/onnx_without_jax.py lite.onnx photo.jpg map.png
"""

import sys

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

if __name__ == "__main__":
    model, photograph, out = sys.argv[1:]
    pixels = ImageOps.exif_transpose(Image.open(photograph)).convert("RGB")
    images = np.asarray(pixels, np.float32)[None] / 255
    (densities,) = onnxruntime.InferenceSession(model).run(None, {"images": images})
    Image.fromarray(np.uint8(255 * densities[0] / densities[0].max())).save(out)
