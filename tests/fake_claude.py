"""A stateful stand-in for Anthropic's API on loopback, for the real SDK to talk to."""

import datetime
import html
import json
import random
import re
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

KEY = "sk-ant-test-4f9c1e7b2a"
PARAMS = {"model", "max_tokens", "messages", "system", "temperature", "output_config"}
MODELS = {
    "claude-sonnet-4-6": "active",
    "claude-sonnet-5": "active",
    "claude-haiku-4-5": "retired",
    "claude-opus-4-6": "active",
}
LACKS = {"claude-opus-4-6": "batch"}
TAKES_TEMPERATURE = {"claude-sonnet-4-6"}


def parts(params):
    """The tagged texts of a request."""
    found = re.findall(r"<(\w+)>(.*?)</\1>", params["messages"][0]["content"], re.S)
    return {tag: html.unescape(text) for tag, text in found}


def says(value, stop_reason="end_turn"):
    text = value if isinstance(value, str) else json.dumps(value)
    thinking = {"type": "thinking", "thinking": "Let me see.", "signature": "x"}
    return {"content": [thinking, {"type": "text", "text": text}], "stop_reason": stop_reason}


def scores(score):
    return says({"justification": "It reads so.", "score": score})


REFUSES = {"content": [], "stop_reason": "refusal"}


def error(kind, message="It went wrong."):
    return {"type": "error", "error": {"type": kind, "message": message}}


def _invalid(params):
    if unknown := params.keys() - PARAMS:
        return f"{min(unknown)}: Extra inputs are not permitted"
    if not {"model", "max_tokens", "messages"} <= params.keys():
        return "Field required"
    if MODELS.get(params["model"]) != "active":
        return f"model: {params['model']}"
    if "temperature" in params and params["model"] not in TAKES_TEMPERATURE:
        return "`temperature` is not supported for this model"
    schema = params["output_config"]["format"]["schema"]
    if schema.get("additionalProperties") is not False or re.search('"m(in|ax)imum"', json.dumps(schema)):
        return "output_config.format.schema is not supported"
    return None


def _stamp(seconds):
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat()


class FakeClaude:
    """`judge(params)` gives a message's content and stop reason, an `error(...)`, or "expired" or "canceled".

    `faults[name]` lists what happens at the next calls of that name: "drop" or a status after the call has
    taken effect, "drop first" or ("first", status) before it has, or a function to call once it has."""

    def __init__(self, judge=lambda params: scores(50)):
        self.judge, self.faults = judge, {}
        self.max_requests, self.max_bytes = 100_000, 256_000_000
        self.polls_to_end, self.lists_to_appear, self.holding = 1, 0, False
        self.clock_offset = -5000  # the two clocks need not agree
        self.batches, self.calls = {}, Counter()
        self.seen, self.billed = [], []  # custom ids that were accepted; (params, usage) that were answered
        self.in_flight = self.most_in_flight = 0
        self._lock = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"fake": self}))
        self._server.handle_error = lambda *_: None  # a client that was killed
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY, "NO_PROXY": "127.0.0.1"}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def dollars(self, input_price, output_price):
        return (
            sum(u["input_tokens"] * input_price + u["output_tokens"] * output_price for _, u in self.billed)
            / 1e6
        )

    def _result(self, params):
        reply = error("invalid_request_error", fault) if (fault := _invalid(params)) else self.judge(params)
        if isinstance(reply, str):
            return {"type": reply}
        if "error" in reply:
            return {"type": "errored", "error": reply}
        usage = {
            "input_tokens": len(json.dumps(params)) // 4,
            "output_tokens": len(str(reply["content"])) // 4,
        }
        self.billed.append((params, usage))
        message = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": params["model"],
            "usage": usage,
        }
        return {"type": "succeeded", "message": message | reply}

    def _describe(self, batch):
        ended = batch["polls"] > self.polls_to_end and not self.holding
        counts = Counter(line["result"]["type"] if ended else "processing" for line in batch["results"])
        return {
            "id": batch["id"],
            "type": "message_batch",
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": {
                name: counts[name] for name in ("processing", "succeeded", "errored", "canceled", "expired")
            },
            "created_at": _stamp(batch["time"]),
            "expires_at": _stamp(batch["time"] + 86400),
            "ended_at": _stamp(batch["time"]) if ended else None,
            "results_url": f"{self.url}/v1/messages/batches/{batch['id']}/results" if ended else None,
        }

    def create(self, body, size=0):
        ids = [request["custom_id"] for request in body["requests"]]
        if size > self.max_bytes:
            return 413, error("request_too_large")
        well_named = all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", one) for one in ids)
        if not 0 < len(ids) <= self.max_requests or len(set(ids)) < len(ids) or not well_named:
            return 400, error("invalid_request_error", "requests: not valid")
        self.seen += ids
        results = [
            {"custom_id": one["custom_id"], "result": self._result(one["params"])} for one in body["requests"]
        ]
        random.Random(0).shuffle(results)
        name, now = f"msgbatch_{len(self.batches):04}", time.time() + self.clock_offset
        self.batches[name] = {
            "id": name,
            "time": now,
            "results": results,
            "polls": 0,
            "hidden": self.lists_to_appear,
        }
        return 200, self._describe(self.batches[name])

    def list(self, query):
        shown = [batch for batch in reversed(self.batches.values()) if batch["hidden"] <= 0]
        for batch in self.batches.values():
            batch["hidden"] -= 1
        ids = [batch["id"] for batch in shown]
        start = ids.index(query["after_id"][0]) + 1 if "after_id" in query else 0
        page = [self._describe(batch) for batch in shown[start : start + min(int(query["limit"][0]), 3)]]
        ends = {"first_id": page[0]["id"], "last_id": page[-1]["id"]} if page else {}
        return 200, {"data": page, "has_more": start + len(page) < len(shown), **ends}

    def retrieve(self, name):
        if name not in self.batches:
            return 404, error("not_found_error")
        self.batches[name]["polls"] += 1
        return 200, self._describe(self.batches[name])

    def results(self, name):
        return 200, "".join(json.dumps(line) + "\n" for line in self.batches[name]["results"])

    def model(self, name):
        if name not in MODELS:
            return 404, error("not_found_error", f"model: {name}")
        return 200, {
            "id": name,
            "type": "model",
            "display_name": name,
            "created_at": _stamp(0),
            "lifecycle": MODELS[name],
            "capabilities": {
                one: {"supported": LACKS.get(name) != one} for one in ("batch", "structured_outputs")
            },
        }

    def message(self, params):
        result = self._result(params)
        if result["type"] == "succeeded":
            return 200, result["message"]
        return 400 if result["error"]["error"]["type"] == "invalid_request_error" else 529, result["error"]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _route(self, body):
        url = urlsplit(self.path)
        match self.command, url.path.split("/")[2:]:
            case "POST", ["messages", "batches"]:
                return "create", [json.loads(body), len(body)]
            case "POST", ["messages"]:
                return "message", [json.loads(body)]
            case "GET", ["messages", "batches"]:
                return "list", [parse_qs(url.query)]
            case "GET", ["messages", "batches", name]:
                return "retrieve", [name]
            case "GET", ["messages", "batches", name, "results"]:
                return "results", [name]
            case "GET", ["models", name]:
                return "model", [name]

    def _handle(self):
        fake = self.fake
        name, arguments = self._route(self.rfile.read(int(self.headers.get("content-length", 0))))
        if (key := self.headers["authorization"]) != f"Bearer {KEY}":
            return self._send(401, error("authentication_error", f"invalid key: {key}"))
        with fake._lock:
            fake.calls[name] += 1
            fault = fake.faults[name].pop(0) if fake.faults.get(name) else None
            fake.in_flight += 1
            fake.most_in_flight = max(fake.most_in_flight, fake.in_flight)
        time.sleep(0.005 * (name == "message"))
        with fake._lock:
            fake.in_flight -= 1
            if fault == "drop first":
                return None
            if isinstance(fault, tuple):
                return self._send(fault[1], error("api_error"))
            status, reply = getattr(fake, name)(*arguments)
        if callable(fault):
            fault()
        if isinstance(fault, int):
            status, reply = fault, error("api_error")
        return None if fault == "drop" else self._send(status, reply, cut=fault == "cut")

    def _send(self, status, reply, cut=False):
        body = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header(
            "content-type", "application/binary" if isinstance(reply, str) else "application/json"
        )
        self.send_header("content-length", str(len(body)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)

    do_GET = do_POST = _handle
