"""A Hub on loopback, with the routes that the huggingface_hub client calls to push and to download.

Like the real one, it validates a card's metadata, has branches and pull requests, keeps every file that a commit does
not delete, and refuses a commit whose parent is no longer the branch's last.
"""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import yaml

TOKEN = "hf_may_write"
READ_TOKEN = "hf_may_read"
_HUB_ID = r"[\w.-]+(/[\w.-]+)?"
# The real Hub knows some eighty licences, all in lower case.
_VALID_METADATA = {
    "license": ("apache-2.0|mit|cc-by-4.0|cc-by-sa-4.0|other|unknown", "must be one of [apache-2.0, mit, other]"),
    "language": ("[a-z]{2,3}|code|multilingual", "must be a lower-case ISO 639 code"),
    "base_model": (rf"(?!\.){_HUB_ID}", "must be a model id"),
    "datasets": (rf"(?!\.){_HUB_ID}", "must be a dataset id"),
}


@dataclass
class Repo:
    private: bool = False
    commits: dict = field(default_factory=dict)
    branches: dict = field(default_factory=dict)

    def commit(self, files, branch="main"):
        sha = hashlib.sha1(f"{id(self)} {len(self.commits)}".encode()).hexdigest()
        self.commits[sha], self.branches[branch] = files, sha
        return sha

    def files(self, revision="main"):
        return self.commits[self.branches.get(revision, revision)]


class Refusal(Exception):
    pass


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.requests = {}, {}, []
        self.drop = None  # The connection is cut on any path that holds this.
        self.is_mirror = False  # A mirror leaves out the header that names an error.
        self.fail = None  # Any path that holds this is answered with 503.
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def publish(self, name, files, kind="models", private=False):
        files = files_in(files) if isinstance(files, Path) else files
        self.repos[kind, name] = Repo(private)
        self.repos[kind, name].commit(files)


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def validate_card(text):
    found = re.match(r"---\r?\n(.*?)\r?\n---\r?\n", text, re.S)
    try:
        metadata = (yaml.safe_load(found[1]) if found else None) or {}
    except yaml.YAMLError as error:
        raise Refusal(400, "BadRequest", {"errors": [{"message": f"Invalid YAML: {error}"}]}) from error
    problems = [
        f'"{key}" {rule}'
        for key, (pattern, rule) in _VALID_METADATA.items()
        if key in metadata
        for value in (metadata[key] if isinstance(metadata[key], list) else [metadata[key]])
        if not re.fullmatch(pattern, str(value))
    ]
    for result in (result for model in metadata.get("model-index", ()) for result in model["results"]):
        if not (result["task"].get("type") and result["dataset"].get("type") and result["dataset"].get("name")):
            problems.append('"model-index" needs a task type, and a type and a name for each dataset')
    if problems:
        raise Refusal(400, "BadRequest", {"errors": [{"message": problem} for problem in problems]})
    return {"errors": [], "warnings": []}


def entry(path, content):
    return {"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self):
        path = urlsplit(self.path).path
        self.server.requests.append(f"{self.command} {path}")
        self.body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.server.drop and self.server.drop in path:
            self.connection.close()
            return
        repo = r"/api/(models|datasets)/([^/]+/[^/]+)"
        routes = {
            r"/api/repos/create": self.create,
            r"/api/validate-yaml": lambda: validate_card(json.loads(self.body)["content"]),
            repo + r"(?:/revision/([^/]+))?": self.info,
            repo + r"/tree/([^/]+)/?(.*)": self.tree,
            repo + r"/paths-info/([^/]+)": self.paths,
            repo + r"/branch/([^/]+)": self.branch,
            repo + r"/preupload/([^/]+)": self.preupload,
            repo + r"/commit/([^/]+)": self.commit,
            r"/([^/]+/[^/]+)\.git/info/lfs/objects/batch": self.lfs_batch,
            r"/lfs/(\w+)": self.lfs_put,
            r"/(?:(datasets)/)?([^/]+/[^/]+)/resolve/([^/]+)/(.+)": self.resolve,
        }
        self.extra, status = {}, 200
        try:
            if self.server.fail and self.server.fail in path:
                raise Refusal(503, "ServiceUnavailable")
            for pattern, route in routes.items():
                if found := re.fullmatch(pattern, path):
                    result = route(*(part and unquote(part) for part in found.groups()))
                    break
            else:
                raise Refusal(404, "RouteNotFound")
        except Refusal as refusal:
            status, code, *more = refusal.args
            self.extra |= {} if self.server.is_mirror else {"X-Error-Code": code}
            result = more[0] if more else {"error": code}
        content = result if isinstance(result, bytes) else json.dumps(result).encode()
        self.send_response(status)
        for name, value in {**self.extra, "Content-Length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def may_write(self):
        if self.token != TOKEN:
            raise Refusal(403 if self.token == READ_TOKEN else 401, "Forbidden")

    def find(self, kind, name, revision=None):
        repo = self.server.repos.get((kind or "models", name))
        if repo is None or (repo.private and self.token not in (TOKEN, READ_TOKEN)):
            raise Refusal(404 if self.token else 401, "RepoNotFound")
        sha = repo.branches.get(revision or "main", revision)
        if sha not in repo.commits:
            raise Refusal(404, "RevisionNotFound")
        self.extra["X-Repo-Commit"] = sha
        return repo, sha

    def create(self):
        self.may_write()
        asked = json.loads(self.body)
        name = f"{asked['organization'] or 'user'}/{asked['name']}"
        url = {"url": f"{self.server.url}/{name}"}
        if ("models", name) in self.server.repos:
            raise Refusal(409, "Conflict", url)
        private = asked.get("visibility") == "private" or bool(asked.get("private"))
        self.server.publish(name, {".gitattributes": b"*.safetensors filter=lfs"}, private=private)
        return url

    def info(self, kind, name, revision):
        repo, sha = self.find(kind, name, revision)
        return {
            "id": name,
            "sha": sha,
            "private": repo.private,
            "siblings": [{"rfilename": path} for path in repo.files(sha)],
        }

    def tree(self, kind, name, revision, folder):
        repo, sha = self.find(kind, name, revision)
        found = [entry(*file) for file in repo.files(sha).items() if not folder or file[0].startswith(folder + "/")]
        if not found:
            raise Refusal(404, "EntryNotFound")
        return found

    def paths(self, kind, name, revision):
        repo, sha = self.find(kind, name, revision)
        return [entry(*file) for file in repo.files(sha).items() if file[0] in unquote(self.body.decode())]

    def resolve(self, kind, name, revision, path):
        repo, sha = self.find(kind, name, revision)
        if path not in repo.files(sha):
            raise Refusal(404, "EntryNotFound")
        content = repo.files(sha)[path]
        self.extra["ETag"] = f'"{hashlib.sha1(content).hexdigest()}"'
        return content

    def branch(self, kind, name, branch):
        self.may_write()
        repo, sha = self.find(kind, name, json.loads(self.body).get("startingPoint"))
        if branch in repo.branches:
            raise Refusal(409, "Conflict")
        repo.branches[branch] = sha
        return {}

    def preupload(self, kind, name, revision):
        self.may_write()
        self.find(kind, name, revision)
        modes = {True: "lfs", False: "regular"}
        return {
            "files": [
                {
                    "path": file["path"],
                    "uploadMode": modes[file["path"].endswith(".safetensors")],
                    "shouldIgnore": False,
                }
                for file in json.loads(self.body)["files"]
            ]
        }

    def lfs_batch(self, name):
        self.may_write()
        return {
            "transfer": "basic",
            "objects": [
                blob | {"actions": {"upload": {"href": f"{self.server.url}/lfs/{blob['oid']}"}}}
                for blob in json.loads(self.body)["objects"]
            ],
        }

    def lfs_put(self, oid):
        if hashlib.sha256(self.body).hexdigest() != oid:
            raise Refusal(400, "WrongDigest")
        self.server.blobs[oid] = self.body
        return {}

    def commit(self, kind, name, revision):
        self.may_write()
        repo, sha = self.find(kind, name, revision)
        if revision not in repo.branches:  # A commit hash can be read, but not committed to.
            raise Refusal(404, "RevisionNotFound")
        files, is_request = dict(repo.files(sha)), "create_pr" in parse_qs(urlsplit(self.path).query)
        for line in map(json.loads, self.body.splitlines()):
            value = line["value"]
            if line["key"] == "header" and value.get("parentCommit", sha) != sha and not is_request:
                raise Refusal(412, "A commit has happened since")
            if line["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                files[value["path"]] = self.server.blobs[value["oid"]]
            elif line["key"] == "deletedFile" and files.pop(value["path"], None) is None:
                raise Refusal(404, "EntryNotFound")
        if files.get("README.md") != repo.files(sha).get("README.md"):
            validate_card(files.get("README.md", b"").decode())
        number = 1 + sum(branch.startswith("refs/pr/") for branch in repo.branches)
        sha, url = repo.commit(files, f"refs/pr/{number}" if is_request else revision), f"{self.server.url}/{name}"
        return {"commitUrl": f"{url}/commit/{sha}", "commitOid": sha, "pullRequestUrl": f"{url}/discussions/{number}"}
