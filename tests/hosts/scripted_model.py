"""A model on loopback that follows a script, on the APIs of Anthropic, OpenAI and Gemini."""

import json
import re
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Tool:
    """A tool as the host described it to the model."""

    name: str
    description: str
    schema: dict
    namespace: str | None = None


@dataclass
class Received:
    """What the host sent to the model after a call."""

    messages: list

    @property
    def text(self):
        return "\n".join(_strings(self.messages))

    @property
    def is_error(self):
        """Anthropic's API has a flag for that, and Gemini's a key. OpenAI's has only the text."""
        return bool(re.search(r'"is_error": true|"error":', json.dumps(self.messages)))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


class ScriptedModel(ThreadingHTTPServer):
    """`script` is a generator that yields an action and its arguments, and is sent a `Received`."""

    def __init__(self, script, actions):
        super().__init__(("127.0.0.1", 0), _Endpoint)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.tools, self.finished, self.error = {}, threading.Event(), None
        self.began_too_early = threading.Event()
        """Set when a turn had the host's own tools, and not yet the server's."""
        self._script, self._actions, self._started = script, actions, False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def next_call(self, tools, messages):
        """The tool and arguments to call, or None to end the turn."""
        ours = {name: tool for tool in tools for name in self._actions if tool.name.endswith(name)}
        if tools and not ours:
            self.began_too_early.set()
        # Hosts also ask for titles and summaries, with no tools at all.
        if not ours or self.finished.is_set():
            return None
        self.tools = ours
        try:
            action, arguments = self._script.send(Received(messages) if self._started else None)
            self._started = True
            return ours[action], arguments
        except StopIteration:
            pass
        except Exception as error:  # noqa: BLE001
            self.error = error
        self.finished.set()
        return None


def _since(messages, is_the_models):
    own = [index for index, message in enumerate(messages) if is_the_models(message)]
    return messages[own[-1] + 1 :] if own else []


def _anthropic(model, request):
    tools = [
        Tool(tool["name"], tool.get("description"), tool.get("input_schema"))
        for tool in request.get("tools", ())
    ]
    call = model.next_call(tools, _since(request["messages"], lambda m: m["role"] == "assistant"))
    if call:
        block = {"type": "tool_use", "id": _id("toolu"), "name": call[0].name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Finished."}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "content": []}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": message | {"model": request["model"], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def _openai(model, request):
    tools = [
        Tool(t.get("name", ""), t.get("description"), t.get("parameters"), namespace)
        for group in request.get("tools", ())
        for namespace in [group["name"] if group["type"] == "namespace" else None]
        for t in group.get("tools", [group])
    ]
    news = _since(request["input"], lambda item: item.get("type") == "function_call")
    if call := model.next_call(tools, news):
        tool, arguments = call
        item = {"type": "function_call", "call_id": _id("call"), "name": tool.name}
        item |= {"arguments": json.dumps(arguments), "namespace": tool.namespace}
    else:
        text = {"type": "output_text", "text": "Finished.", "annotations": []}
        item = {"type": "message", "role": "assistant", "content": [text]}
    item |= {"id": _id("item"), "status": "completed"}
    response = {"id": _id("resp"), "object": "response", "model": request["model"], "created_at": 0}
    if not request.get("stream"):
        return response | {"output": [item]}
    return [
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response | {"output": [item]}},
    ]


def _gemini(model, request):
    tools = [
        Tool(tool["name"], tool.get("description"), tool.get("parametersJsonSchema"))
        for group in request.get("tools", ())
        for tool in group.get("functionDeclarations", ())
    ]
    call = model.next_call(tools, _since(request["contents"], lambda c: c["role"] == "model"))
    part = (
        {"functionCall": {"name": call[0].name, "args": call[1]}} if call else {"text": "Finished."}
    )
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


_APIS = {"/messages": _anthropic, "/responses": _openai, ":streamGenerateContent": _gemini}


class _Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        body, path = self.rfile.read(int(self.headers["content-length"])), self.path.split("?")[0]
        api = next((api for ending, api in _APIS.items() if path.endswith(ending)), None)
        if api is None:
            self.send_error(404)
            return
        answer = api(self.server, json.loads(body))
        streamed = isinstance(answer, list)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if streamed else "application/json")
        self.end_headers()
        self.wfile.write(
            ("".join(map(_event, answer)) if streamed else json.dumps(answer)).encode()
        )

    def log_message(self, *_):
        pass


def _event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"
