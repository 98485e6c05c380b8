import io
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import av
import numpy as np
import pytest
from PIL import Image

from fleetlearn.tasks.cell import Fault, OpenCVCamera

FPS = 30


def numbered(number):
    """A frame whose red tells its number."""
    return np.full((48, 64, 3), (number, 0, 255), np.uint8)


def number_of(frame):
    return frame[..., 0].mean()


def test_a_video_plays_in_rgb_until_it_ends_and_is_then_opened_anew(tmp_path):
    with av.open(path := str(tmp_path / "table.avi"), "w") as video:
        stream = video.add_stream("mjpeg", FPS, width=64, height=48, pix_fmt="yuvj420p")
        for number in range(0, 250, 5):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(numbered(number), "rgb24")))
        video.mux(stream.encode())
    seen = []

    with closing(OpenCVCamera(path)) as camera:
        with suppress(Fault):
            while len(seen) < 50:
                seen.append(camera.read())
        again = camera.read()

    assert 1 < len(seen) < 50
    assert (np.diff(list(map(number_of, seen))) > 0).all()
    assert seen[0][..., 2].min() > 240
    assert number_of(again) < number_of(seen[-1])


class Webcam(BaseHTTPRequestHandler):
    """Streams its server's `scene`. The socket keeps every frame until it is read."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
        self.end_headers()
        with suppress(ConnectionError):
            while True:
                Image.fromarray(numbered(self.server.scene)).save(buffer := io.BytesIO(), "jpeg")
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {buffer.tell()}"
                self.wfile.write(head.encode() + b"\r\n\r\n" + buffer.getvalue() + b"\r\n")
                time.sleep(1 / FPS)

    def log_message(self, *_):
        pass


def test_frames_that_queued_up_while_nobody_read_are_never_returned(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Webcam) as server:
        server.scene, address = 50, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.handle_request, daemon=True).start()
        with closing(OpenCVCamera(address, latency=0.5)) as camera:
            assert number_of(camera.read()) == pytest.approx(50, abs=5)
            time.sleep(1.5)
            server.scene = 200

            assert number_of(camera.read()) == pytest.approx(200, abs=5)


def test_a_source_that_cannot_be_opened_says_so(tmp_path):
    with pytest.raises(Fault, match="gets no frame"):
        OpenCVCamera(str(tmp_path / "missing.avi"))
