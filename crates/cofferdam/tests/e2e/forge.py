"""The part of GitHub's REST API that a task uses, on loopback, for the repository acme/shop.

    forge.py FOLDER [COMMAND...]

It prints its address and serves, or serves while COMMAND runs with GITHUB_API_URL set. In FOLDER:

    origin.git    the repository
    issue-N.json  an issue's title and body
    pulls.jsonl   the pull requests, as they are made
    lose-answer   while it exists, a pull request is made and the answer is 502
    hold          while it exists, a pull request is made and the answer waits
"""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

FOLDER = Path(sys.argv[1])
PULLS = FOLDER / "pulls.jsonl"
API = "/repos/acme/shop"
PAGES = "https://forge.example.test/acme/shop"
TOKEN = "forge-token"

Answer = tuple[int, Any]


def pulls() -> list[Any]:
    return [json.loads(line) for line in PULLS.read_text().splitlines()] if PULLS.exists() else []


def has_branch(name: str) -> bool:
    show = ["git", "--git-dir", str(FOLDER / "origin.git"), "show-ref", "--quiet", "--verify", f"refs/heads/{name}"]
    return subprocess.run(show, check=False).returncode == 0


def invalid(**error: str) -> Answer:
    return 422, {"message": "Validation Failed", "errors": [{"resource": "PullRequest", **error}]}


def get(path: str, query: dict[str, list[str]]) -> Answer:
    if path == f"{API}/pulls":
        state, head = query.get("state", ["open"])[0], query.get("head", [""])[0]
        return 200, [it for it in pulls() if state in ("all", it["state"]) and head in ("", it["head"]["label"])]
    number = path.removeprefix(f"{API}/issues/")
    if number.isdigit() and (file := FOLDER / f"issue-{number}.json").exists():
        return 200, {"number": int(number), "html_url": f"{PAGES}/issues/{number}", **json.loads(file.read_text())}
    return 404, {"message": "Not Found"}


def create(fields: dict[str, str]) -> Answer:
    for field in ("head", "base"):
        if not has_branch(fields.get(field, "")):
            return invalid(field=field, code="invalid")
    if not fields.get("title"):
        return invalid(field="title", code="missing_field")
    label, number = f"acme:{fields['head']}", len(pulls()) + 1
    if any(it["head"]["label"] == label and it["state"] == "open" for it in pulls()):
        return invalid(code="custom", message=f"A pull request already exists for {label}.")
    ends = {"head": {"ref": fields["head"], "label": label}, "base": {"ref": fields["base"]}}
    pull = {**fields, **ends, "number": number, "state": "open", "html_url": f"{PAGES}/pull/{number}"}
    with PULLS.open("a") as file:
        file.write(json.dumps(pull) + "\n")
    while (FOLDER / "hold").exists():
        time.sleep(0.02)
    return (502, {"message": "Server Error"}) if (FOLDER / "lose-answer").exists() else (201, pull)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        self._send(self._refusal() or get(url.path, parse_qs(url.query)))

    def do_POST(self) -> None:
        fields = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._send(self._refusal() or (create(fields) if self.path == f"{API}/pulls" else get("", {})))

    def _refusal(self) -> Answer | None:
        if not self.headers["User-Agent"]:
            return 403, {"message": "Please make sure your request has a User-Agent header"}
        if self.headers.get("X-GitHub-Api-Version", "2022-11-28") != "2022-11-28":
            return 400, {"message": "Unsupported version"}
        return None if self.headers["Authorization"] == f"Bearer {TOKEN}" else (401, {"message": "Bad credentials"})

    def _send(self, answer: Answer) -> None:
        data = json.dumps(answer[1]).encode()
        self.send_response(answer[0])
        self.send_header("Content-Type", "application/json; charset=utf-8")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet."""


def main() -> int:
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        if not sys.argv[2:]:
            print(address, flush=True)
            server.serve_forever()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return subprocess.run(sys.argv[2:], env={**os.environ, "GITHUB_API_URL": address}, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
