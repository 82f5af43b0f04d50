"""Turn-taking that listens: it knows speech from other sound, and a pause from the end of a turn."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

from agenttest_runtime.audio.channel import survey
from agenttest_runtime.audio.samples import Array
from agenttest_runtime.audio.track import Track
from agenttest_runtime.speech.recognition import Heard, Recogniser
from agenttest_runtime.speech.threads import aside
from agenttest_runtime.voice.cues import asks_to_wait, machine, only_acknowledges, says_goodbye
from agenttest_runtime.voice.floor import Floor
from agenttest_runtime.voice.phone import Phone
from agenttest_runtime.voice.transcript import SAME_PHRASE_MS, joined

SETTLED = 0.4  # after this much quiet, what was said is transcribed
LOOK_DURING_SOUND = 1.0
LONGEST_UNHEARD = 12.0
CONTEXT = 6.0
AFTER_STATEMENT = 1.8
AFTER_UNFINISHED = 2.5
AFTER_GOODBYE = 3.0  # time to hang up
AFTER_ABSENCE = 3.0  # time to offer help, which no voicemail does
AFTER_OTHER_SOUND = 3.0
NOT_MUSIC_AFTER = 6.0
NOTICEABLE = 0.25
AWKWARD = 4.0


@dataclass
class Phrase:
    start: float
    end: float
    heard: Heard


class Listener(Floor):
    """`on_phrase` gets each thing that the agent says, soon after it is said."""

    look_every = 0.05

    def __init__(
        self, phone: Phone, pause: float, hold: float, recogniser: Recogniser, on_phrase: Callable[[Phrase], None]
    ) -> None:
        super().__init__(phone, pause)
        self._hold, self._recogniser, self._on_phrase = hold, recogniser, on_phrase
        self._last: Phrase | None = None
        self._looked = self._settled = phone.zero
        self._speaking = False
        self._music_until = 0.0
        self._slow_looks: list[tuple[float, float]] = []

    async def free_at(self, since: float, patience: float) -> float:
        now = monotonic()
        sounds = self.phone.ear.since(min(since, self._looked - SETTLED))
        sounding = any(sound.start < now and sound.end > now - SETTLED for sound in sounds)
        unheard = self._speaking or any(sound.start < now and sound.end > self._looked - SETTLED for sound in sounds)
        if unheard and now - self._looked > (LOOK_DURING_SOUND if sounding else SETTLED / 4):
            try:
                await self._look(now)
            finally:
                if monotonic() - now > AWKWARD and not (self._last and asks_to_wait(self._last.heard.text)):
                    self._slow_looks.append((now, monotonic()))
            return monotonic() + 0.001  # the agent may have gone on meanwhile
        soon = now + 1
        if self._speaking or (unheard and not sounding):
            return soon

        last = self._last if self._last and self._last.end > since else None
        quiet_from = last.end if last else since
        free = last.end + self._pause_for(last, since, patience) if last else since + patience
        text = last.heard.text if last else ""
        if self._music_until > quiet_from + 1 and (asks_to_wait(text) or not text.endswith("?")):  # on hold
            return max(quiet_from + self._hold, soon if sounding and self._music_until < self._looked - 2 else 0)
        others = [sound for sound in sounds if sound.end - max(sound.start, quiet_from + 0.1) > NOTICEABLE]
        if others and not asks_to_wait(text):
            # It may be the start of music or of speech. If it lasts and is neither, it is only the background.
            return min(others[-1].end + AFTER_OTHER_SOUND, max(free, others[0].start + NOT_MUSIC_AFTER))
        just_begun = sounding and any(sound.start > now - LOOK_DURING_SOUND for sound in sounds)
        return max(free, soon) if just_begun and now < free + NOT_MUSIC_AFTER else free

    def kept_waiting(self, over_at: float) -> float:
        """The seconds of a silence that was due to our slow transcription, and that the agent broke or hung up on."""
        for began, ended in self._slow_looks:
            quiet_from = began
            for sound in self.phone.ear.since(began):
                if quiet_from + AWKWARD < sound.start < ended:
                    return sound.start - quiet_from
                quiet_from = sound.end if sound.start < ended else quiet_from
            if quiet_from + AWKWARD < over_at <= ended:
                return over_at - quiet_from
        return 0

    def _pause_for(self, phrase: Phrase, since: float, patience: float) -> float:
        text = phrase.heard.text
        if asks_to_wait(text):
            return self._hold
        if says_goodbye(text):
            cue = AFTER_GOODBYE
        elif only_acknowledges(text):
            cue = max(AFTER_STATEMENT, patience)
        elif since == self.phone.zero and machine(text, unprompted=True):
            cue = AFTER_ABSENCE
        elif text.endswith(("?", "？")):
            cue = 0
        else:
            cue = AFTER_STATEMENT if text.endswith((".", "!", "。")) and not text.endswith("..") else AFTER_UNFINISHED
        return max(cue, self._pause_after(phrase.start, since, patience))

    async def _look(self, now: float) -> None:
        assert self.phone.tape
        start = max(self.phone.zero, self._settled - CONTEXT)
        samples = self.phone.tape.agent.read(start, now)
        phrases, open_from, music_until = await aside(self._analyse, samples, round((self._settled - start) * 1000))
        self._looked, self._speaking = now, open_from is not None
        self._settled = max(self._settled, now - SETTLED) if open_from is None else start + open_from / 1000
        if music_until:
            self._music_until = start + music_until / 1000
        for (first, last), heard in phrases:
            self._last = Phrase(start + first / 1000, start + last / 1000, heard)
            self._on_phrase(self._last)

    def _analyse(self, samples: Array, settled_ms: int) -> tuple[list[tuple[tuple[int, int], Heard]], int | None, int]:
        """The finished phrases after `settled_ms`, where unfinished speech starts, and where music last played."""
        rate = self.phone.line.rate
        track = Track.of(samples, rate)
        [channel] = survey([track])
        speech = [(max(first, settled_ms), last) for first, last in channel.speech if last > settled_ms + 100]
        open_from = None
        if speech and speech[-1][1] > track.ms - SETTLED * 1000:
            long = track.ms - speech[0][0] > LONGEST_UNHEARD * 1000
            open_from, speech = (speech[-1][0], speech[:-1]) if long else (speech[0][0], [])
        stretches = joined(speech, SAME_PHRASE_MS)
        heard = self._recogniser.transcribe(samples, rate, stretches, quick=True)
        phrases = [(stretch, each) for stretch, each in zip(stretches, heard, strict=True) if each.text]
        return phrases, open_from, channel.music[-1].end_ms if channel.music else 0
