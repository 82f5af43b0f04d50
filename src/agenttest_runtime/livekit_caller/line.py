"""What every line through LiveKit is: our participant in a room of its own, with one far end."""

import asyncio
import atexit
import logging
import time
from abc import abstractmethod
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from livekit import api, rtc

from agenttest_runtime.cancelling import shielded
from agenttest_runtime.conversation.call import EndReason
from agenttest_runtime.errors import Blame, Fault, shorten
from agenttest_runtime.livekit_caller.clock import ArrivalClock
from agenttest_runtime.livekit_caller.delay import DelayGauge, Path
from agenttest_runtime.livekit_caller.janitor import delete_room
from agenttest_runtime.livekit_caller.logs import obey_rust_log
from agenttest_runtime.livekit_caller.settings import livekit_host, livekit_url
from agenttest_runtime.livekit_caller.switchboard import API_ERRORS, Switchboard, asking_livekit
from agenttest_runtime.voice.line import Handset, Line

if TYPE_CHECKING:
    from agenttest_runtime.runtime import Scope

logger = logging.getLogger("agenttest")
logging.getLogger("livekit").addHandler(logging.NullHandler())  # it warns of closed channels at every hang-up
# This runs after the library's own exit handler. One of its threads that is still on its way into Python as the
# interpreter ends aborts the process, and the exit status is lost.
atexit.register(time.sleep, 0.1)

KEYS = "0123456789*#ABCD"
# A room that names an agent is not offered to the project's unnamed agents, which would otherwise join our call.
NO_AGENT = api.RoomAgentDispatch(agent_name="agenttest-nobody")

_Why = rtc.DisconnectReason
_ON_PURPOSE = (_Why.CLIENT_INITIATED, _Why.ROOM_DELETED, _Why.PARTICIPANT_REMOVED)
_JOIN_SECONDS = 30
_CLOSE_SECONDS = 5
_GAUGE_SECONDS = 2
# At 64,000, Opus still turns to its speech coder at times. That doubles its CPU, and tips a busy machine over.
_BITRATE = 80_000


class LiveKitLine(Line):
    send_ms = 200
    hear_ms = 100
    """Longer frames cost less CPU, and make the caller slower to react. They do not change what is measured."""
    _one_connection = False
    """For both directions, which is cheaper to set up and keep. With a server that is too old, the library uses two."""

    def __init__(self, scope: Scope, path: Path) -> None:
        obey_rust_log()
        self.rate = path.rate
        self._gauge = DelayGauge(path)
        self.delay = self._gauge.delay()
        self._scope = scope
        self._path = path
        self._name: str | None = None
        self._room: rtc.Room | None = None
        self._source: rtc.AudioSource | None = None
        self._stream: rtc.AudioStream | None = None
        self._far_end: str | None = None
        self._settled = asyncio.Event()
        """Set once the far end is there, or can no longer come."""
        self._listened_to = asyncio.Event()
        self._handset: Handset | None = None
        self._heard_until = 0.0
        self._ending: tuple[EndReason, str | None, Blame] | None = None
        self._tasks: list[asyncio.Task[None]] = []

    def economise(self) -> None:
        self.send_ms, self.hear_ms, self._one_connection = 500, 200, True

    def delay_at(self, time: float) -> tuple[int, int]:
        return self._gauge.delay_at(time)

    @abstractmethod
    def _is_far_end(self, participant: rtc.RemoteParticipant, publication: rtc.RemoteTrackPublication) -> bool:
        """Whether this audio is the voice of whoever we are calling."""

    async def _join(self, agents: list[api.RoomAgentDispatch], attributes: dict[str, str] | None = None) -> str:
        """Make the call's room, enter it and publish our voice. Gives the room's name."""
        self._board = await Switchboard.of(self._scope)
        name = self._name = self._board.new_name()
        with asking_livekit("make a room"):
            await self._board.client.room.create_room(api.CreateRoomRequest(name=name, agents=agents))
        token = api.AccessToken().with_identity("agenttest-caller").with_attributes(attributes or {})
        token.with_grants(api.VideoGrants(room_join=True, room=name))
        room = self._room = rtc.Room()
        room.on("track_subscribed", self._on_track)
        room.on("local_track_subscribed", lambda _: self._listened_to.set())
        room.on("participant_connected", lambda participant: self._on_attributes(participant.attributes, participant))
        room.on("participant_attributes_changed", self._on_attributes)
        room.on("sip_dtmf_received", self._on_key)
        room.on("participant_disconnected", self._on_left)
        room.on("disconnected", self._on_gone)
        # The library's own tasks must see a connection through, so it is not cancelled: `close` waits for it.
        self._entering = asyncio.create_task(self._enter(room, token.to_jwt()))
        try:
            async with asyncio.timeout(_JOIN_SECONDS):
                await shielded(self._entering)
        except Exception as error:  # the library raises plain exceptions
            raise Fault(
                "line",
                f"We could not join a room at {livekit_host()} ({shorten(str(error) or 'it took too long', 120)}). "
                "Check that the server's WebRTC ports can be reached from here.",
            ) from None
        return name

    async def _enter(self, room: rtc.Room, token: str) -> None:
        await room.connect(livekit_url(), token, rtc.RoomOptions(single_peer_connection=self._one_connection))
        self._source = rtc.AudioSource(self.rate, 1, queue_size_ms=4 * self.send_ms)
        track = rtc.LocalAudioTrack.create_audio_track("caller", self._source)
        # With DTX the far end's buffer would drain in each pause, and the path's delay would keep changing.
        options = rtc.TrackPublishOptions(source=rtc.TrackSource.SOURCE_MICROPHONE, dtx=False, red=False)
        options.audio_encoding.max_bitrate = _BITRATE
        await room.local_participant.publish_track(track, options)

    async def _wait_to_settle(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._settled.wait()

    def start(self, handset: Handset) -> None:
        self._handset, self._heard_until = handset, time.monotonic()
        if self._ending:
            handset.ended(*self._ending)
        else:
            self._spawn(self._send(handset))

    async def press(self, key: str) -> None:
        assert self._room
        try:
            await self._room.local_participant.publish_dtmf(code=KEYS.index(key), digit=key)
        except Exception as error:
            if not self._ending:
                raise Fault("line", f"LiveKit did not take the key {key} ({shorten(str(error), 120)}).") from None

    async def close(self) -> None:
        self._handset, self._ending = None, self._ending or ("caller_hangup", None, "line")
        for task in self._tasks:
            task.cancel()
        if self._name:
            await asyncio.gather(self._leave(), self._remove(self._name))

    async def _hang_up(self, name: str) -> None:
        """Remove all that this call made in LiveKit."""
        await delete_room(self._board.client, name)

    async def _remove(self, name: str) -> None:
        try:
            async with asyncio.timeout(_CLOSE_SECONDS):
                await self._hang_up(name)
        except API_ERRORS as error:
            logger.debug("Left %s to the janitor: %r", name, error)
        else:
            if self._room and self._entering.done():  # else joining may yet make the room again
                self._board.unsettled.discard(name)

    async def _leave(self) -> None:
        """A source or a stream that is left open can crash the library as the process ends."""
        if not self._room:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await asyncio.gather(self._entering, *self._tasks, return_exceptions=True)
                if self._stream:
                    await self._stream.aclose()
                await self._room.disconnect()
        if self._source:
            await self._source.aclose()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                self._end("dropped", f"Our audio through LiveKit stopped ({shorten(str(error), 120)}).")

        self._tasks.append(asyncio.create_task(work))
        self._tasks[-1].add_done_callback(done)

    async def _send(self, handset: Handset) -> None:
        """Keep one or two frames queued. The library plays its queue on a clock of its own, outside Python."""
        assert self._source
        samples, seconds = self.rate * self.send_ms // 1000, self.send_ms / 1000
        at = 0.0
        while True:
            at = max(at, time.monotonic())
            await self._source.capture_frame(rtc.AudioFrame(handset.speak(samples, at), self.rate, 1, samples))
            await asyncio.sleep(at - time.monotonic())
            at += seconds

    async def _hear(self, stream: rtc.AudioStream) -> None:
        clock = ArrivalClock(self.rate)
        async for event in stream:
            samples = event.frame.samples_per_channel
            at = clock.place(samples, time.monotonic())
            overlap = max(0, round((self._heard_until - at) * self.rate))
            if self._handset and overlap < samples:
                self._handset.hear(event.frame.data[overlap:].tobytes(), max(at, self._heard_until))
                self._heard_until = at + samples / self.rate

    async def _follow_delay(self, track: rtc.Track) -> None:
        """The figures go with the track when the far end hangs up, so they are read as the call goes."""
        while True:
            await asyncio.sleep(_GAUGE_SECONDS)
            with suppress(Exception):
                self._gauge.read(await track.get_stats(), time.monotonic())
            self.delay, self.unsteady_ms = self._gauge.delay(), self._gauge.unsteady_ms()

    def _on_track(
        self, track: rtc.Track, publication: rtc.RemoteTrackPublication, participant: rtc.RemoteParticipant
    ) -> None:
        is_voice = track.kind == rtc.TrackKind.KIND_AUDIO and self._is_far_end(participant, publication)
        if is_voice and not self._stream and not self._ending:
            self._stream = rtc.AudioStream(track, sample_rate=self.rate, frame_size_ms=self.hear_ms)
            self._spawn(self._hear(self._stream))
            self._spawn(self._follow_delay(track))
            self._on_voice(participant)

    def _on_voice(self, participant: rtc.RemoteParticipant) -> None:
        """The far end can now be heard."""

    def _on_attributes(self, changed: dict[str, str], participant: rtc.Participant) -> None:
        """A participant has come, or its attributes have changed."""

    def _on_key(self, pressed: rtc.SipDTMF) -> None:
        if self._handset:
            self._handset.key(pressed.digit or KEYS[pressed.code % len(KEYS)])

    def _on_left(self, participant: rtc.RemoteParticipant) -> None:
        if participant.identity == self._far_end:
            is_agent = participant.kind == rtc.ParticipantKind.PARTICIPANT_KIND_AGENT
            self._on_gone(participant.disconnect_reason, "agent" if is_agent else "line")

    def _on_gone(self, why: rtc.DisconnectReason.ValueType | None, blame: Blame = "line") -> None:
        if why in _ON_PURPOSE:
            self._end("agent_hangup")
        else:
            said = _Why.Name(why or _Why.UNKNOWN_REASON).lower().replace("_", " ")
            self._end("dropped", f"The call was cut off without a hang-up (LiveKit says: {said}). See the logs.", blame)

    def _end(self, reason: EndReason, detail: str | None = None, blame: Blame = "line") -> None:
        if not self._ending:
            self._ending = reason, detail, blame
            self._settled.set()
            if self._handset:
                self._handset.ended(reason, detail, blame)
