"""A forge on loopback, with the parts of GitHub's and GitLab's APIs that autodev calls."""

import base64
import json
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from github_api import GitHubApi

Json = dict[str, Any]
TOKEN = "dummy-forge-token"
PROJECT = "acme/calc"
FORK = "ann/calc"
PROJECT_IDS = {PROJECT: 1, FORK: 2}
MAX_BODY = 65_536
# The first is the user, and the last has no write access.
USERS = ["ann", "bo", "stranger"]
LOG = "Fetching\n" * 500 + "\x1b[31mfixed.txt is missing\x1b[0m\n##[error]Process completed with exit code 1.\n"
UPLOAD = "0123456789abcdef0123456789abcdef/shot.png"
PICTURE = base64.b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==")
LABELLED_AT = "2026-01-02T00:00:00Z"
GITLAB_STATES = {"failure": "failed", "cancelled": "canceled"}


def as_content(reply: Any) -> tuple[str, bytes]:
    if isinstance(reply, bytes):
        return "image/png", reply
    if isinstance(reply, str):
        return "text/plain", reply.encode()
    return "application/json", json.dumps(reply).encode()


@dataclass
class Entry:
    """An issue, or with a branch a request."""

    title: str
    body: str
    is_open: bool = True
    branch: str = ""
    base: str = ""
    source: str = PROJECT
    is_draft: bool = False
    # Who gave it the label, which was at LABELLED_AT.
    labeller: str = ""
    edited_at: str | None = None


@dataclass
class Comment:
    author: str
    body: str
    # A comment on a line has its file, and a reply the number of the comment that began its thread.
    path: str = ""
    thread: int = 0


@dataclass
class Forge:
    api: GitHubApi
    # The state of a commit's one job, in GitHub's words. It is empty if there is none.
    job_of: Callable[[str], str] = lambda commit: "success"
    has_conflict: Callable[[Entry], bool] = lambda request: False
    # The user has no write access, and may not see who has.
    is_outsider: bool = False
    comments: list[Comment] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    calls: int = 0
    writes: int = 0
    is_limited: bool = False
    # The number of the call that is carried out and never answered.
    cut_at: int = 0
    was_cut: threading.Event = field(default_factory=threading.Event)
    # What was wrong with a call, or with our own reply.
    faults: list[str] = field(default_factory=list)

    def add(self, entry: Entry) -> int:
        self.entries.append(entry)
        return len(self.entries)

    def requests(self) -> list[tuple[int, Entry]]:
        return [(number, entry) for number, entry in enumerate(self.entries, 1) if entry.branch]

    def labelled(self) -> list[tuple[int, Entry]]:
        return [(number, entry) for number, entry in enumerate(self.entries, 1) if entry.labeller]

    def mentioning(self, issue: str) -> list[tuple[int, Entry]]:
        return [(number, entry) for number, entry in self.requests() if re.search(rf"#{issue}\b", entry.body)]

    def post(self, comment: Comment) -> tuple[int, Any]:
        self.comments.append(comment)
        return 201, {"id": len(self.comments)}

    def github(self, method: str, path: str, query: dict[str, str], sent: Json) -> tuple[int, Any]:
        def shown(number: int, entry: Entry) -> Json:
            kind = "pull" if entry.branch else "issues"
            state = "open" if entry.is_open else "closed"
            return {"number": number, "html_url": f"http://github.localhost/{PROJECT}/{kind}/{number}", "title": entry.title, "body": entry.body or None, "state": state}

        def as_issue(number: int, entry: Entry) -> Json:
            return shown(number, entry) | ({"pull_request": {}} if entry.branch else {})

        def comments(are_on_lines: bool) -> list[Json]:
            found = []
            for number, it in enumerate(self.comments, 1):
                place = {"path": it.path, "original_line": 1} | ({"in_reply_to_id": it.thread} if it.thread else {}) if it.path else {}
                if bool(it.path) == are_on_lines:
                    found.append({"id": number, "body": it.body, "user": {"id": USERS.index(it.author), "login": it.author}} | place)
            return found

        match method, path.removeprefix(f"/repos/{PROJECT}").split("/")[1:]:
            case "GET", []:
                return 200, {"default_branch": "main"}
            case "GET", ["issues", number] if int(number) <= len(self.entries):
                return 200, as_issue(int(number), self.entries[int(number) - 1])
            case "GET", ["issues"]:
                return 200, [as_issue(*it) for it in self.labelled()]
            case "GET", ["issues", number, "timeline"]:
                events: list[Json] = [{"event": "cross-referenced", "source": {"issue": as_issue(*it)}} for it in self.mentioning(number)]
                if giver := self.entries[int(number) - 1].labeller:
                    events.append({"event": "labeled", "actor": {"id": USERS.index(giver), "login": giver}, "created_at": LABELLED_AT, "label": {"name": "night"}})
                return 200, events
            case "GET", ["pulls"]:
                found = [it for it in self.requests() if query["head"] == f"{it[1].source.split('/')[0]}:{it[1].branch}"]
                return 200, [shown(*it) for it in found if it[1].is_open or query.get("state") == "all"]
            case "POST", ["pulls"] if len(sent["body"]) <= MAX_BODY:
                owner, branch = sent["head"].split(":")
                entry = Entry(sent["title"], sent["body"], True, branch, sent["base"], f"{owner}/calc", sent["draft"])
                return 201, shown(self.add(entry), entry)
            case "PATCH", ["pulls", number]:
                self.entries[int(number) - 1].body = sent["body"]
                return 200, shown(int(number), self.entries[int(number) - 1])
            case "GET", ["pulls", number]:
                return 200, {"mergeable": not self.has_conflict(self.entries[int(number) - 1]), "base": {"ref": "main"}}
            case "GET", ["commits", commit, "check-runs"]:
                state = self.job_of(commit)
                run = {"id": 7, "name": "test", "conclusion": None if state == "running" else state, "output": {"summary": None}}
                return 200, {"check_runs": [run] if state else []}
            case "GET", ["commits", _, "status"]:
                return 200, {"statuses": []}
            case "GET", ["actions", "jobs", "7", "logs"]:
                return 200, LOG + "Cleaning up\n" * 200
            case "GET", [kind, _, "comments"]:
                return 200, comments(kind == "pulls")
            case "GET", ["pulls", _, "reviews"]:
                return 200, [{"id": 1, "state": "APPROVED", "body": "Thanks!", "user": {"id": 1, "login": USERS[1]}}]
            case "GET", ["collaborators", name, "permission"]:
                return 200, {"permission": "read" if name == USERS[-1] else "write"}
            case "POST", ["pulls", _, "comments", thread, "replies"]:
                return self.post(Comment(USERS[0], sent["body"], self.comments[int(thread) - 1].path, int(thread)))
            case "POST", ["issues", _, "comments"]:
                return self.post(Comment(USERS[0], sent["body"]))
        return 404, {"message": "Not Found"}

    def gitlab(self, method: str, path: str, query: dict[str, str], sent: Json) -> tuple[int, Any]:
        def shown(number: int, entry: Entry) -> Json:
            kind = "merge_requests" if entry.branch else "issues"
            state = "opened" if entry.is_open else "closed"
            url = f"http://gitlab.localhost/{PROJECT}/-/{kind}/{number}"
            return {"iid": number, "web_url": url, "title": entry.title, "description": entry.body or None, "state": state, "source_project_id": PROJECT_IDS[entry.source]}

        project, *rest = path.removeprefix("/api/v4/projects/").split("/")
        project = unquote(project)
        match method, rest:
            case "GET", []:
                return 200, {"id": PROJECT_IDS[project], "default_branch": "main"}
            case "GET", ["issues", number] if int(number) <= len(self.entries):
                return 200, shown(int(number), self.entries[int(number) - 1])
            case "GET", ["issues"]:
                return 200, [shown(*it) for it in self.labelled()]
            case "GET", ["issues", number, "resource_label_events"]:
                giver = self.entries[int(number) - 1].labeller
                return 200, [{"action": "add", "label": {"name": "night"}, "user": {"id": USERS.index(giver), "username": giver}, "created_at": LABELLED_AT}]
            case "GET", ["issues", number, "notes"]:
                time = self.entries[int(number) - 1].edited_at
                return 200, [{"id": 1, "body": "changed the description", "system": True, "author": {"id": 2, "username": USERS[2]}, "updated_at": time}] if time else []
            case "GET", ["issues", number, "related_merge_requests"]:
                return 200, [shown(*it) for it in self.mentioning(number)]
            case "GET", ["merge_requests"] if project == PROJECT:
                return 200, [shown(*it) for it in self.requests() if it[1].branch == query["source_branch"]]
            case "POST", ["merge_requests"] if sent["target_project_id"] == PROJECT_IDS[PROJECT]:
                is_draft = sent["title"].startswith("Draft: ")
                entry = Entry(sent["title"].removeprefix("Draft: "), sent["description"], True, sent["source_branch"], sent["target_branch"], project, is_draft)
                return 201, shown(self.add(entry), entry)
            case "PUT", ["merge_requests", number] if project == PROJECT:
                self.entries[int(number) - 1].body = sent["description"]
                return 200, shown(int(number), self.entries[int(number) - 1])
            case "GET", ["merge_requests", number]:
                return 200, shown(int(number), self.entries[int(number) - 1]) | {"has_conflicts": self.has_conflict(self.entries[int(number) - 1]), "target_branch": "main"}
            case "GET", ["repository", "commits", commit, "statuses"]:
                state = self.job_of(commit)
                return 200, [{"id": 7, "name": "test", "status": GITLAB_STATES.get(state, state), "allow_failure": False}] if state else []
            case "GET", ["jobs", "7", "trace"]:
                return 200, LOG
            case "GET", ["merge_requests", _, "discussions"]:
                threads: dict[int, list[Json]] = {}
                for place, it in enumerate(self.comments, 1):
                    note = {"id": place, "body": it.body, "system": False, "updated_at": LABELLED_AT, "author": {"id": USERS.index(it.author), "username": it.author}}
                    threads.setdefault(it.thread or place, []).append(note | ({"position": {"new_path": it.path, "new_line": 1}} if it.path else {}))
                return 200, [{"id": str(thread), "notes": notes} for thread, notes in threads.items()]
            case "GET", ["members", "all", user] if USERS[int(user)] != USERS[-1]:
                return 200, {"access_level": 30}
            case "POST", ["merge_requests", _, "discussions", thread, "notes"]:
                return self.post(Comment(USERS[0], sent["body"], thread=int(thread)))
        return 404, {"message": "404 Not found"}

    def answer(self, method: str, address: str, sent: Json) -> tuple[int, Any]:
        url = urlsplit(address)
        query = dict(parse_qsl(url.query))
        if "lastEditedAt" in sent.get("query", ""):
            return 200, {"data": {"repository": {"issue": {"lastEditedAt": self.entries[sent["variables"]["number"] - 1].edited_at}}}}
        # The two programs check their login with these.
        if url.path in ("/", "/user", "/api/v4/user", "/graphql"):
            return 200, {"login": "ann", "username": "ann", "data": {"viewer": {"login": "ann"}}}
        if url.path in (f"/user-attachments/assets/{UPLOAD}", f"/api/v4/projects/acme%2Fcalc/uploads/{UPLOAD}"):
            return 200, PICTURE
        if self.is_limited:
            return 429, {"message": "API rate limit exceeded"}
        if self.is_outsider and re.search("/collaborators/|/members/", url.path):
            return 403, {"message": "Forbidden"}
        self.calls += 1
        self.writes += method != "GET"
        if url.path.startswith("/api/v4/"):
            status, reply = self.gitlab(method, url.path, query, sent)
        else:
            status, reply = self.github(method, url.path, query, sent)
            # A log is plain text, which GitHub serves from another address.
            self.faults += [] if isinstance(reply, str) else self.api.faults(method, url.path, query, sent, status, reply)
        if isinstance(reply, list):
            size = min(int(query.get("per_page", 20)), 100)
            reply = reply[(int(query.get("page", 1)) - 1) * size :][:size]
        return status, reply

    def serve(self) -> int:
        """Returns its port. It also serves as the HTTP proxy that leads to it."""
        forge = self

        class Handler(BaseHTTPRequestHandler):
            def read_body(self) -> bytes:
                if self.headers.get("Transfer-Encoding") != "chunked":
                    return self.rfile.read(int(self.headers.get("Content-Length", 0)))
                body = b""
                while size := int(self.rfile.readline(), 16):
                    body += self.rfile.read(size + 2)[:size]
                self.rfile.readline()
                return body

            def do_GET(self) -> None:
                body = self.read_body()
                calls = forge.calls
                is_known = TOKEN in str(self.headers)
                status, reply = forge.answer(self.command, self.path, json.loads(body or "{}")) if is_known else (401, {"message": "Bad credentials"})
                if calls < forge.calls == forge.cut_at:
                    forge.was_cut.set()
                    self.rfile.read()
                    return
                kind, data = as_content(reply)
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            do_POST = do_PATCH = do_PUT = do_GET

            def log_message(self, format: str, *arguments: object) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server.server_port
