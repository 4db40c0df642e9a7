"""Report speech as it is heard, with the Silero voice activity detector.

    arecord -q -f S16_LE -r 16000 -c 1 | python examples/stream_audio.py silero_vad.onnx
    python examples/stream_audio.py silero_vad.onnx recording.wav

The model remembers what it has heard in a state, which each run gives back for the next.
"""

import argparse
import contextlib
import sys
import wave
from collections.abc import Iterator

import numpy as np

import armops

RATE = 16000
CHUNK = 512  # 32 ms
CONTEXT = 64  # samples of the previous chunk that the model sees again

THRESHOLD = 0.5
PAUSE = 8  # quiet chunks that end speech; fewer are a gap between words


def speech_probabilities(model: armops.Model, audio: wave.Wave_read) -> Iterator[float]:
    state = np.zeros((2, 1, 128), np.float32)
    window = np.zeros((1, CONTEXT + CHUNK), np.float32)
    while len(chunk := audio.readframes(CHUNK)) == 2 * CHUNK:
        window[0, :CONTEXT] = window[0, -CONTEXT:]
        window[0, CONTEXT:] = np.frombuffer(chunk, np.int16) / 32768
        probability, state = model.run({"input": window, "state": state, "sr": RATE}).values()
        yield probability.item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="silero_vad.onnx, version 5 or later")
    parser.add_argument("recording", nargs="?", help="a WAV file; default: standard input")
    options = parser.parse_args()

    model = armops.load(options.model, threads=1)
    with wave.open(options.recording or sys.stdin.buffer, "rb") as audio:
        if (audio.getframerate(), audio.getnchannels(), audio.getsampwidth()) != (RATE, 1, 2):
            parser.error(f"the audio must be 16-bit mono at {RATE} Hz")
        quiet = PAUSE
        for count, probability in enumerate(speech_probabilities(model, audio)):
            was_speaking = quiet < PAUSE
            quiet = 0 if probability >= THRESHOLD else quiet + 1
            if was_speaking != (quiet < PAUSE):
                event = "silence" if was_speaking else "speech"
                print(f"{count * CHUNK / RATE:8.2f} s  {event}", flush=True)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
