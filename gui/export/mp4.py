"""Writes video as constant-rate H.264 in yuv420p, which browsers and slides can all play."""

from collections.abc import Iterator
from pathlib import Path

import av
from av.video.reformatter import ColorRange, Colorspace

from butfor.core.present.answers import View
from butfor.core.recording.recording import Recording
from butfor.gui.export.film import FRAMES_A_SECOND, pictures
from butfor.gui.export.frames import fills_width

_QUALITY = {"crf": "18", "preset": "superfast"}
_BT709 = 1


def write_mp4(
    recording: Recording, path: Path, numbers: range, view: View, holds: str
) -> Iterator[float]:
    # A wide frame is already about as wide as a screen, so it is not scaled.
    width = None if fills_width(recording.step(numbers.start)) else 1280
    with av.open(str(path.absolute()), "w", "mp4", options={"movflags": "+faststart"}) as video:
        stream = video.add_stream("libx264", FRAMES_A_SECOND, _QUALITY)
        assert isinstance(stream, av.VideoStream)
        stream.pix_fmt, encoder = "yuv420p", stream.codec_context
        # Name the colour matrix, because video players otherwise guess it, and guess differently.
        encoder.colorspace = encoder.color_primaries = encoder.color_trc = _BT709
        encoder.color_range = ColorRange.MPEG
        written = 0
        for pixels, frames, progress in pictures(recording, numbers, view, width, holds):
            if not written:
                stream.height, stream.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
                format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
            )
            for _ in range(frames):
                frame.pts, written = written, written + 1
                video.mux(stream.encode(frame))
                yield progress
        video.mux(stream.encode())
