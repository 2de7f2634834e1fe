"""Decoding video with PyAV. Frames have the shape (time, height, width, 3), and sound has the
shape (channel, sample)."""

import contextlib
import io
import math
import os
from collections.abc import Iterator
from fractions import Fraction
from typing import Annotated, Any, BinaryIO, TypeAlias

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset.libraries import av
from ms2torch.dataset.transforms.composing import Transform
from ms2torch.dataset.vision.files import FilePath
from ops_map.signatures import non_negative, whole

__all__ = [
    "DecodeVideo",
    "VideoDecoder",
    "VideoTensorOperation",
    "read_video",
    "read_video_timestamps",
]

Time: TypeAlias = float | Fraction
VideoTensorOperation = Transform


@contextlib.contextmanager
def _opened(source: FilePath | BinaryIO) -> Iterator[Any]:
    """FFmpeg is given an open file and no protocol, so that a playlist can fetch nothing."""
    name = "the data" if isinstance(source, io.BytesIO) else source
    try:
        with (
            source if isinstance(source, io.BytesIO) else open(source, "rb") as file,  # type: ignore[arg-type]
            av.open(file, "r", options={"protocol_whitelist": "none"}) as container,
        ):
            yield container
    except (OSError, av.FFmpegError) as error:
        raise located(RuntimeError, f"{name} cannot be read as a video: {error}.") from error


def _rate(stream: Any) -> Fraction:
    return stream.average_rate or 1 / stream.time_base


def _time(stream: Any, frame: Any, index: int) -> int:
    """A bare stream has no timestamps, so there the frames are counted."""
    return index * int(1 / (stream.time_base * _rate(stream))) if frame.pts is None else frame.pts


def _samples(frame: Any) -> np.ndarray:
    array = frame.to_ndarray()
    return array if frame.format.is_planar else array.reshape(frame.samples, -1).T


def _read(
    container: Any, start: Time = 0, end: Time = math.inf, in_seconds: bool = False
) -> tuple[np.ndarray, np.ndarray, dict[str, float]]:
    video, audio = (container.streams.best(kind) for kind in ("video", "audio"))
    if not (streams := [stream for stream in (video, audio) if stream is not None]):
        raise located(RuntimeError, "the file holds neither video nor sound.")
    unit = video.time_base if video is not None and in_seconds else 1
    first, last = (np.floor(float(time / unit) + 0.5) for time in (start, end))
    pictures, sounds, count, skipped = [], [], 0, 0
    for frame in container.decode(*streams):
        if isinstance(frame, av.AudioFrame):
            sounds.append(_samples(frame))
            continue
        if (time := _time(video, frame, count)) < first:
            skipped += 1
        elif time <= last:
            pictures.append(frame.to_ndarray(format="rgb24"))
        count += 1
    sound = np.concatenate(sounds, 1) if sounds else np.zeros((1, 0), np.float32)
    if count:  # MindSpore keeps the same share of the sound as of the frames.
        before, kept = (int(n * sound.shape[1] / count + 0.5) for n in (skipped, len(pictures)))
        sound = sound[:, before : before + kept].copy()
    size = (1, 1) if video is None else (video.height, video.width)
    rates = {} if video is None else {"video_fps": round(float(np.float32(_rate(video))), 6)}
    rates |= {} if audio is None else {"audio_fps": audio.rate}
    return np.stack(pictures) if pictures else np.zeros((0, *size, 3), np.uint8), sound, rates


def _existing(owner: str, name: str, path: FilePath) -> FilePath:
    if not os.path.isfile(argument(owner, name, path, FilePath)):
        raise located(ValueError, f"{owner}: there is no file {path}.")
    return path


def _in_seconds(owner: str, unit: str, error: type[Exception]) -> bool:
    if argument(owner, "pts_unit", unit, str) not in ("pts", "sec"):
        raise located(error, f"{owner}: 'pts_unit' is 'pts' or 'sec', not {unit!r}.")
    return unit == "sec"


def read_video(
    filename: FilePath, start_pts: Time = 0, end_pts: Time | None = None, pts_unit: str = "pts"
) -> tuple[np.ndarray, np.ndarray, dict[str, float]]:
    start = argument("read_video", "start_pts", start_pts, Annotated[Time, non_negative])
    end = argument("read_video", "end_pts", math.inf if end_pts is None else end_pts, Time)
    if end < start:
        raise located(ValueError, f"read_video: end_pts {end} is before start_pts {start}.")
    in_seconds = _in_seconds("read_video", pts_unit, ValueError)
    with _opened(_existing("read_video", "filename", filename)) as container:
        return _read(container, start, end, in_seconds)


def read_video_timestamps(
    filename: FilePath, pts_unit: str = "pts"
) -> tuple[list[float], float | None]:
    in_seconds = _in_seconds("read_video_timestamps", pts_unit, RuntimeError)
    with _opened(argument("read_video_timestamps", "filename", filename, FilePath)) as container:
        if (video := container.streams.best("video")) is None:
            return [], None
        unit = float(video.time_base) if in_seconds else 1
        times = [_time(video, frame, i) * unit for i, frame in enumerate(container.decode(video))]
        return times, float(np.float32(_rate(video))) if times else None


class DecodeVideo(Transform):
    is_costly = True

    def __call__(self, encoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if argument(self, "the input", encoded, np.ndarray).dtype != np.uint8:
            raise RuntimeError(f"DecodeVideo takes a file's bytes as uint8, not {encoded.dtype}.")
        with _opened(io.BytesIO(encoded.tobytes())) as container:
            return _read(container)[:2]


class VideoDecoder:
    def __init__(self, source: FilePath) -> None:
        self.source = _existing("VideoDecoder", "source", source)
        with _opened(source) as container:
            if not container.streams.video:
                raise located(RuntimeError, f"{source} holds no video.")
            video = container.streams.video[0]
            # Some containers, such as Matroska, do not say how many frames they hold.
            frames = video.frames or sum(packet.size > 0 for packet in container.demux(video))
            seconds = video.duration * video.time_base if video.duration else frames / _rate(video)
            self._metadata = {
                "width": video.width,
                "height": video.height,
                "duration_seconds": round(float(seconds), 6),
                "num_frames": frames,
                "average_fps": float(_rate(video)),
            }

    @property
    def metadata(self) -> dict[str, float]:
        return dict(self._metadata)

    def get_frames_at(self, indices: list[int]) -> np.ndarray:
        wanted, found = set(argument(self, "indices", indices, Annotated[list, whole])), {}
        if not wanted:
            return np.empty(0, np.uint8)
        if min(wanted) < 0 or max(wanted) >= (count := self._metadata["num_frames"]):
            raise located(ValueError, f"{indices} are not all among the video's frames.")
        with _opened(self.source) as container:
            for index, frame in zip(
                range(max(wanted) + 1), container.decode(video=0), strict=False
            ):
                if index in wanted:
                    found[index] = frame.to_ndarray(format="rgb24")
        if len(found) < len(wanted):
            raise located(RuntimeError, f"{self.source} has fewer frames than its stated {count}.")
        return np.stack([found[index] for index in indices])
