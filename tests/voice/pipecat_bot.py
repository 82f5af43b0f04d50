"""A Pipecat bot on Pipecat's own Twilio serializer. It runs in Pipecat's environment: python pipecat_bot.py FOLDER

It speaks the folder's 8 kHz files, saves what it hears there, and prints its port.
"""

import socket
import sys
from pathlib import Path

import uvicorn
from fastapi import FastAPI, WebSocket
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.audio.vad.vad_analyzer import VADParams
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.audio.vad_processor import VADProcessor
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.runner.utils import parse_telephony_websocket
from pipecat.serializers.twilio import TwilioFrameSerializer
from pipecat.transports.websocket.fastapi import FastAPIWebsocketParams, FastAPIWebsocketTransport
from pipecat.workers.runner import WorkerRunner

FOLDER = Path(sys.argv[1])
app = FastAPI()
detector = SileroVADAnalyzer(params=VADParams(stop_secs=0.6, min_volume=0.3))


class Receptionist(FrameProcessor):
    def __init__(self):
        super().__init__()
        self.keys, self.heard, self.replies = "", bytearray(), ["ask", "goodbye"]

    async def say(self, name):
        await self.push_frame(frames.TTSAudioRawFrame((FOLDER / f"{name}.raw").read_bytes(), 8000, 1))

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.InputAudioRawFrame):
            self.heard += frame.audio
            return
        await self.push_frame(frame, direction)
        if isinstance(frame, frames.VADUserStartedSpeakingFrame):
            await self.broadcast_interruption()
        elif isinstance(frame, frames.VADUserStoppedSpeakingFrame):
            (FOLDER / "heard.raw").write_bytes(self.heard)
            await self.say(self.replies.pop(0))
        elif isinstance(frame, frames.InputDTMFFrame):
            self.keys += frame.button.value
            if self.keys.endswith("#"):
                await self.say("found" if self.keys == "1123#" else "unknown")


@app.websocket("/media")
async def media(websocket: WebSocket):
    await websocket.accept()
    kind, call = await parse_telephony_websocket(websocket)
    assert kind == "twilio"
    # Hanging up by itself would mean a request to Twilio.
    serializer = TwilioFrameSerializer(call["stream_id"], params=TwilioFrameSerializer.InputParams(auto_hang_up=False))
    settings = FastAPIWebsocketParams(audio_in_enabled=True, audio_out_enabled=True, serializer=serializer)
    transport, receptionist = FastAPIWebsocketTransport(websocket, settings), Receptionist()
    pipeline = Pipeline([transport.input(), VADProcessor(vad_analyzer=detector), receptionist, transport.output()])
    rates = PipelineParams(audio_in_sample_rate=8000, audio_out_sample_rate=8000)
    worker = PipelineWorker(pipeline, params=rates, enable_rtvi=False)

    @worker.event_handler("on_pipeline_started")
    async def greet(*_):
        await receptionist.say("greeting")

    @transport.event_handler("on_client_disconnected")
    async def stop(*_):
        await worker.cancel()

    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    await runner.run()


with socket.create_server(("127.0.0.1", 0)) as listener:
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
