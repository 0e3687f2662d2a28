"""`jaxsal encode`."""

from argparse import Namespace

from jaxsal.cli.inputs import Input, for_each
from jaxsal.errors import require
from jaxsal.inference.encoding import encode_film
from jaxsal.io.description import Description
from jaxsal.io.encoders import encoder_options
from jaxsal.io.video import VIDEO_SUFFIXES


def encode(arguments: Namespace) -> int:
    names = "codec", "preset", "crf", "bitrate"
    options = encoder_options(*(getattr(arguments, name) for name in names))

    def work(each: Input) -> Description:
        require(each.is_video, f"{each.path} is not a video")
        video, found, moments = each.video()
        offsets = {"strength": arguments.qp_strength, "limit": arguments.qp_limit}
        with each.out.file(f"{each.stem}.mp4") as path:
            encode_film(path, video, found, moments, arguments.codec, options, **offsets)
        video.require_whole("what came before is written")
        return found

    return for_each(arguments, VIDEO_SUFFIXES, lambda _: [".mp4"], work)
