"""A model on loopback, whose every reply a test chooses.

It speaks the Messages API (Claude Code) and the Responses API (Codex), both streamed, and Chat
Completions, not streamed. One script serves all three:

    def script(request: Json) -> Reply:
        chat = Conversation(request)
        steps = [LoadSkill("pdf"), Shell("echo hello > out.txt"), Say("Done.")]
        return steps[len(chat.results)]
"""

import contextlib
import json
import re
import shlex
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]
USAGE = {"input_tokens": 1, "output_tokens": 1}
CLAUDE_SKILLS = "The following skills are available for use with the Skill tool:\n\n"
CODEX_SKILLS = "### Available skills\n"
# How the texts begin that an agent adds by itself, but files as the user's.
INJECTED = (
    "<system-reminder>",
    "Base directory for this skill:",
    "<environment_context>",
    "<skill>",
    "# AGENTS.md instructions",
)


@dataclass(frozen=True)
class Say:
    """A reply in words, which ends the agent's turn."""

    text: str


@dataclass(frozen=True)
class Shell:
    """Has the agent run a shell command."""

    command: str


@dataclass(frozen=True)
class LoadSkill:
    """Has the agent load a skill: Claude Code has a tool for it, and Codex reads the file."""

    name: str


@dataclass(frozen=True)
class Call:
    """Calls any tool. A string is the input of one of Codex's free-form tools."""

    tool: str
    input: Json | str


@dataclass(frozen=True)
class Fail:
    """Refuses the request with an HTTP status."""

    status: int
    message: str = "The script refused this request."


Reply = Say | Shell | LoadSkill | Call | Fail
# A script is given the body of each request, and chooses the model's reply.
Script = Callable[[Json], Reply]


@dataclass(frozen=True)
class Skill:
    """A skill as an agent lists it for its model. Only Codex gives a path."""

    name: str
    description: str
    path: str | None = None


def texts(content: str | list[Json] | None) -> list[str]:
    """Returns the texts of a message's content, which is one string or a list of blocks."""
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content or [] if "text" in block]


def claude_skills(text: str) -> Iterator[Skill]:
    listing = text.partition(CLAUDE_SKILLS)[2].partition("\n\n")[0]
    # A built-in skill's description may run over several lines.
    for entry in f"\n{listing}".split("\n- ")[1:]:
        label, _, description = entry.partition(": ")
        # The label is `FOLDER (NAME)` when the front matter gives another name.
        yield Skill(re.sub(r" \(.*\)$", "", label), description)


def codex_skills(text: str) -> Iterator[Skill]:
    roots = dict(re.findall(r"^- `(r\d+)` = `(.*)`$", text, re.MULTILINE))
    for line in text.partition(CODEX_SKILLS)[2].split("\n"):
        if not line.startswith("- "):
            return
        entry = re.fullmatch(r"- (.+?): (?:(.*) )?\(file: ([^/]*)/(.*)\)", line)
        if entry is None:
            raise ValueError(f"cannot read this line of Codex's skills: {line}")
        name, description, root, rest = entry.groups("")
        yield Skill(name, description, f"{roots.get(root, root)}/{rest}")


@dataclass(frozen=True)
class Conversation:
    """What a request tells the model, in the same terms for every API."""

    request: Json

    @property
    def items(self) -> list[Json]:
        return self.request.get("messages") or self.request.get("input") or []

    def said_by(self, *roles: str) -> list[str]:
        messages = [item for item in self.items if item.get("role") in roles]
        return [text for item in messages for text in texts(item.get("content"))]

    @property
    def system(self) -> str:
        """The system prompt, with whatever else is said as the system or the developer."""
        top = texts(self.request.get("system") or self.request.get("instructions"))
        return "\n".join(top + self.said_by("system", "developer"))

    @property
    def prompt(self) -> str:
        """The first thing that the user said."""
        return next((t for t in self.said_by("user") if not t.startswith(INJECTED)), "")

    @property
    def skills(self) -> list[Skill]:
        """The skills on offer, built-in ones included. By default Codex describes none."""
        for text in self.said_by("system", "developer", "user"):
            if skills := [*claude_skills(text), *codex_skills(text)]:
                return skills
        return []

    @property
    def tools(self) -> list[str]:
        """The tools on offer. One in a namespace of Codex's is `NAMESPACE.NAME`."""
        holders = [self.request, *self.items]
        offered = [tool for holder in holders for tool in holder.get("tools") or []]
        names = []
        for tool in offered:
            name = tool.get("name") or tool["type"]
            names += [f"{name}.{t['name']}" for t in tool.get("tools", [])] or [name]
        return [name.removeprefix("functions.") for name in names]

    @property
    def results(self) -> list[str]:
        """What each tool call so far gave back. For a loaded skill, that includes its text."""
        results: list[str] = []
        for item in self.items:
            if item.get("type", "").endswith("_call_output"):
                results.append("\n".join(texts(item["output"])))
            elif item.get("role") == "user" and isinstance(item["content"], list):
                answered = [b for b in item["content"] if b["type"] == "tool_result"]
                results += ["\n".join(texts(b.get("content"))) for b in answered]
                # Claude Code sends a skill's text beside the result, and not in it.
                if answered:
                    results[-1] = "\n".join([results[-1], *texts(item["content"])])
        return results


def new_id(prefix: str) -> str:
    # Claude Code merges messages that share an id, and drops calls that do.
    return f"{prefix}_{uuid.uuid4().hex}"


def messages_events(reply: Reply, chat: Conversation) -> list[Json]:
    match reply:
        case Shell(command):
            return messages_events(Call("Bash", {"command": command}), chat)
        case LoadSkill(name):
            return messages_events(Call("Skill", {"skill": name}), chat)
        case Call(tool, given):
            block = {
                "type": "tool_use",
                "id": new_id("toolu"),
                "name": tool,
                "input": {},
            }
            delta = {"type": "input_json_delta", "partial_json": json.dumps(given)}
            stop = "tool_use"
        case Say(text):
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": text}
            stop = "end_turn"
    message = {"id": new_id("msg"), "type": "message", "role": "assistant"}
    message |= {"model": "scripted", "content": [], "usage": USAGE}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": USAGE},
        {"type": "message_stop"},
    ]


def responses_item(reply: Reply, chat: Conversation) -> Json:
    match reply:
        case Say(text):
            content = [{"type": "output_text", "text": text}]
            return {"type": "message", "role": "assistant", "content": content}
        case Shell(command):
            return responses_item(Call("exec_command", {"cmd": command}), chat)
        case LoadSkill(name):
            paths = [s.path for s in chat.skills if s.name == name and s.path]
            path = paths[0] if paths else f".agents/skills/{name}/SKILL.md"
            return responses_item(Shell(f"cat {shlex.quote(path)}"), chat)
        # Codex's newer models reach most tools through `exec`, which runs JavaScript.
        case Call(tool, given) if tool not in chat.tools and "exec" in chat.tools:
            code = f"const r = await tools.{tool}({json.dumps(given)}); text(r.output ?? r)"
            return responses_item(Call("exec", code), chat)
        case Call(tool, str(given)):
            item = {"type": "custom_tool_call", "input": given}
        case Call(tool, given):
            item = {"type": "function_call", "arguments": json.dumps(given)}
    namespace, _, name = tool.rpartition(".")
    item |= {"call_id": new_id("call"), "name": name}
    return item | ({"namespace": namespace} if namespace else {})


def responses_events(reply: Reply, chat: Conversation) -> list[Json]:
    item = {"id": new_id("item")} | responses_item(reply, chat)
    response = {"id": new_id("resp"), "usage": USAGE | {"total_tokens": 2}}
    return [
        {"type": "response.created", "response": {"id": response["id"]}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def chat_completion(reply: Reply) -> Json:
    if not isinstance(reply, Say):
        raise TypeError(f"a chat completion can only say something, not {reply}")
    message = {"role": "assistant", "content": reply.text}
    return {
        "id": new_id("chatcmpl"),
        "object": "chat.completion",
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }


STREAMS = {"/v1/messages": messages_events, "/v1/responses": responses_events}
CHAT = "/v1/chat/completions"


def respond(path: str, request: Json, reply: Reply) -> tuple[int, str, str]:
    """Returns the status, the content type and the body that carry a reply."""
    if isinstance(reply, Fail):
        error = {"type": "error", "error": {"type": "error", "message": reply.message}}
        return reply.status, "application/json", json.dumps(error)
    if path == CHAT:
        return 200, "application/json", json.dumps(chat_completion(reply))
    events = STREAMS[path](reply, Conversation(request))
    frames = [f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events]
    return 200, "text/event-stream", "".join(frames)


@contextlib.contextmanager
def serve(script: Script) -> Iterator[tuple[str, list[Json]]]:
    """Yields the model's address, and the list to which it adds each request's body."""
    requests: list[Json] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            path = urlsplit(self.path).path
            if path not in STREAMS and path != CHAT:
                self.send_error(404)
                return
            request = json.loads(body)
            requests.append(request)
            status, kind, text = respond(path, request, script(request))
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
