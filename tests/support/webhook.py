"""A webhook receiver on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.processes import wait_until

TOKEN = "token-that-must-stay-secret"


class Receiver:
    """Answers with each of `statuses` in turn and then with 200, once `answering` is set."""

    def __init__(self, *statuses):
        self.posts, self.answering = [], threading.Event()
        self.answering.set()
        receiver, remaining = self, list(statuses)

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                receiver.posts.append(json.loads(body))
                receiver.answering.wait()
                self.send_response(remaining.pop(0) if remaining else 200)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hooks/{TOKEN}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def subjects(self):
        return [post["subject"] for post in self.posts]

    def wait_for(self, subject):
        wait_until(lambda: subject in self.subjects, f"an alert about {subject}")
        return self.posts[self.subjects.index(subject)]
