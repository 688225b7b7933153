"""A model on loopback that speaks the Messages API and the Responses API, both streamed."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]
USAGE = {"input_tokens": 1, "output_tokens": 1}


@dataclass(frozen=True)
class Say:
    """A reply in words, which ends the agent's turn."""

    text: str


# A script is given the body of each request, and chooses the model's reply.
Script = Callable[[Json], Say]


def messages_events(reply: Say) -> list[Json]:
    message = {"id": "msg_1", "type": "message", "role": "assistant"}
    message |= {"model": "scripted", "content": [], "usage": USAGE}
    block = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": reply.text}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": USAGE},
        {"type": "message_stop"},
    ]


def responses_events(reply: Say) -> list[Json]:
    content = [{"type": "output_text", "text": reply.text}]
    item = {"id": "msg_1", "type": "message", "role": "assistant", "content": content}
    response = {"id": "resp_1", "usage": USAGE | {"total_tokens": 2}}
    return [
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


APIS = {"/v1/messages": messages_events, "/v1/responses": responses_events}


@contextlib.contextmanager
def serve(script: Script) -> Iterator[tuple[str, list[Json]]]:
    """Yields the model's address, and the list to which it adds each request's body."""
    requests: list[Json] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            events = APIS.get(urlsplit(self.path).path)
            if events is None:
                self.send_error(404)
                return
            request = json.loads(body)
            requests.append(request)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in events(script(request)):
                frame = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
                self.wfile.write(frame.encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
