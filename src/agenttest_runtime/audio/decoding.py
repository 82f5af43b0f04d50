"""Reading recordings: WAV (μ-law and A-law too), MP3, Ogg, FLAC and M4A, at any rate."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
import soxr
from av.container import InputContainer

from agenttest_runtime.audio.samples import FRAME_MS, RATE, Samples, resample
from agenttest_runtime.audio.track import Track
from agenttest_runtime.errors import AgentTestError

# Playlists and other formats that name further files or addresses are not among these.
FORMATS = "wav,w64,mp3,ogg,flac,mov,aac,matroska,aiff,au,caf,amr"
HEADERLESS = {".ulaw": "mulaw", ".ul": "mulaw", ".mulaw": "mulaw", ".alaw": "alaw", ".al": "alaw"}
MAX_HOURS = 4
MAX_CHANNELS = 8
FULL_SCALE = 0.975  # just under the highest level of μ-law
LEAST_OFFSET = 0.002


@dataclass
class Decoded:
    """A recording's channels. `clipped` gives, for each, the frames in which the file reaches full scale."""

    rate: int
    tracks: list[Track]
    clipped: list[list[int]] = field(default_factory=list)
    promised_ms: int | None = None

    @property
    def ms(self) -> int:
        return self.tracks[0].ms

    @property
    def cut_off(self) -> bool:
        """The file holds clearly less than its header says."""
        return self.promised_ms is not None and self.promised_ms - self.ms > 250 + self.ms // 100


def decode(source: Path | bytes) -> Decoded:
    """A recording as tracks, in memory that does not grow with its length."""
    with _opened(source) as (container, promised_ms):
        codec = container.streams.audio[0].cctx
        rate, count = codec.rate, codec.channels
        decoded = Decoded(rate, [Track() for _ in range(count)], [[] for _ in range(count)], promised_ms)
        resamplers = [soxr.ResampleStream(rate, RATE, 1) for _ in range(count)]
        position = 0
        offsets: list[float] = []
        for block in _blocks(container, _name(source)):
            offsets = offsets or [_offset(samples) for samples in block]
            for samples, offset, track, clipped, resampler in zip(
                block, offsets, decoded.tracks, decoded.clipped, resamplers, strict=True
            ):
                at_peak = np.abs(samples) >= FULL_SCALE
                flat = np.flatnonzero(at_peak[1:] & at_peak[:-1]) + position
                clipped.extend(np.unique(flat * 1000 // (rate * FRAME_MS)).tolist())
                centred = samples - offset
                track.append(centred if rate == RATE else resampler.resample_chunk(centred))
            position += block.shape[1]
        for track, resampler in zip(decoded.tracks, resamplers, strict=True):
            track.append(resampler.resample_chunk(np.zeros(0, np.float32), last=True))
    return decoded


def _offset(samples: Samples) -> float:
    """A recorder's constant offset, which nobody hears but which hides keys and is scored as noise."""
    if abs(mean := float(samples.mean())) < LEAST_OFFSET:
        return 0
    return mean if abs(np.median(samples) - mean) < abs(mean) / 2 else 0


def read_audio(source: Path | bytes, rate: int = RATE) -> Samples:
    """A short recording at `rate`, a row for each channel."""
    with _opened(source) as (container, _):
        channels = np.concatenate(list(_blocks(container, _name(source))), axis=1)
        return np.stack([resample(channel, container.streams.audio[0].cctx.rate, rate) for channel in channels])


def _name(source: Path | bytes) -> str:
    return source.name if isinstance(source, Path) else "The audio"


@contextmanager
def _opened(source: Path | bytes) -> Iterator[tuple[InputContainer, int | None]]:
    name = _name(source)
    try:
        if isinstance(source, Path) and source.exists() and not source.is_file():
            raise AgentTestError(f"{name} is not a file. Save the recording to one first.")
        file: BinaryIO = source.open("rb") if isinstance(source, Path) else io.BytesIO(source)
    except OSError as error:
        raise AgentTestError(f"{name} cannot be read ({error.strerror}). Check its path and permissions.") from None
    with file:
        header = file.read(4096)
        if not header:
            raise AgentTestError(f"{name} is empty. Export or download the recording again.")
        file.seek(0)
        headerless = HEADERLESS.get(Path(name).suffix.lower())
        options = {"sample_rate": "8000"} if headerless else {"format_whitelist": FORMATS}
        try:
            container = av.open(file, "r", headerless, options)
        except av.FFmpegError, OSError, ValueError:
            raise _not_audio(name) from None
        with container:
            if not container.streams.audio or not container.streams.audio[0].cctx:
                raise _not_audio(name)
            codec = container.streams.audio[0].cctx
            if not codec.rate or not codec.channels:
                raise _not_audio(name)
            if codec.channels > MAX_CHANNELS:
                raise AgentTestError(f"{name} has {codec.channels} channels. Export the call's two sides alone.")
            if (container.duration or 0) > MAX_HOURS * 3600 * av.time_base:
                raise _too_long(name)
            yield container, _promised_ms(container, header)


def _promised_ms(container: InputContainer, header: bytes) -> int | None:
    """The length that the header states. Where it states none, the decoder's figure is only a guess."""
    kind = container.format.name
    if kind == "wav":
        data, form = header.find(b"data"), header.find(b"fmt ")
        size = int.from_bytes(header[data + 4 : data + 8], "little")
        per_second = int.from_bytes(header[form + 16 : form + 20], "little")
        streamed = size >= 0x7FFF0000  # a recorder that cannot seek back writes the largest size
        return None if data < 0 or form < 0 or streamed or not per_second else size * 1000 // per_second
    stated = kind == "flac" or kind.startswith("mov") or (kind == "mp3" and (b"Xing" in header or b"Info" in header))
    return container.duration // 1000 if stated and container.duration else None


def _blocks(container: InputContainer, name: str) -> Iterator[Samples]:
    """About five seconds at a time, a row for each channel."""
    codec = container.streams.audio[0].cctx
    rate, count, total = codec.rate, codec.channels, 0
    converter = av.AudioResampler("flt", codec.layout, rate, frame_size=5 * rate)
    try:
        for frame in _frames(container):
            for converted in converter.resample(frame):
                total += converted.samples
                if total > MAX_HOURS * 3600 * rate:
                    raise _too_long(name)
                block = np.ascontiguousarray(converted.to_ndarray().reshape(-1, count).T, np.float32)
                yield np.nan_to_num(block, copy=False).clip(-8, 8)
    except av.FFmpegError, ValueError:
        raise AgentTestError(
            f"{name} is damaged, or changes format part of the way through. Export it again."
        ) from None
    if not total:
        raise AgentTestError(f"{name} holds no sound: it ends after its header. Export or download it again.")


def _frames(container: InputContainer) -> Iterator[av.AudioFrame | None]:
    stream = container.streams.audio[0]
    reached = 0
    try:
        for packet in container.demux(stream):
            reached = max(reached, (packet.pts or 0) + (packet.duration or 0))
            if packet.size:
                with suppress(av.InvalidDataError):  # a cut-off file ends on half a packet
                    yield from stream.decode(packet)
    except av.InvalidDataError:  # some encoders end on an empty one
        if not (stream.duration and stream.time_base and (stream.duration - reached) * stream.time_base < 0.1):
            raise
    yield from stream.decode(None)
    yield None


def _not_audio(name: str) -> AgentTestError:
    return AgentTestError(
        f"{name} is not audio, or is cut off before its sound starts. Give a whole WAV, MP3, Ogg, FLAC or M4A file."
    )


def _too_long(name: str) -> AgentTestError:
    return AgentTestError(f"{name} is longer than {MAX_HOURS} hours. Split it into its calls.")
