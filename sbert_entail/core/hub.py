"""Downloading from the Hugging Face Hub and pushing to it, with errors that say what to do.

The Hub's client is imported inside the functions, so that a program that needs no Hub does not wait for it.
"""

from __future__ import annotations

import os
import re
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from sbert_entail.core.errors import HubError, ModelError, first_line
from sbert_entail.core.model_folder import MODEL_FOLDER
from sbert_entail.core.readme import NOTES_MARK, README, keep_additions, read_readme

PathLike = str | os.PathLike[str]

_IN_A_NEW_REPOSITORY = {".gitattributes", README}
_ADVICE = {
    400: "Correct that and push again",
    **dict.fromkeys((401, 403), "Check that the token is valid and may write there"),
    404: "Check the names of the repository and the branch",
    412: "Someone else has just changed the branch, so look at it and push again",
}


def is_cached(repo_id: str, file: str, revision: str | None, cache_folder: PathLike | None = None) -> bool:
    """Whether ``revision`` is a full commit hash, and the cache has its ``file`` or knows that there is none."""
    is_pinned = not os.path.exists(repo_id) and re.fullmatch("[0-9a-f]{40}", revision or "")
    return bool(is_pinned) and _look_up(repo_id, file, revision, cache_folder) is not None


def download(
    repo_id: str,
    file: str,
    revision: str | None = None,
    *,
    token: str | bool | None = None,
    cache_folder: PathLike | None = None,
    local_files_only: bool = False,
) -> Path | None:
    """A file's place in the cache, or ``None`` if the model has no such file. A Hub that fails to answer is an error.

    No request is made if the file ``is_cached``. Offline, a file that is not in the cache counts as missing.
    """
    from huggingface_hub import errors, hf_hub_download, is_offline_mode
    from huggingface_hub.utils import httpx

    offline = local_files_only or is_offline_mode() or is_cached(repo_id, file, revision, cache_folder)
    options: dict[str, Any] = {"revision": revision, "token": token, "cache_dir": _cache(cache_folder)}
    with _explained_download(repo_id):
        try:
            return Path(hf_hub_download(repo_id, file, local_files_only=offline, **options))
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.LocalEntryNotFoundError as error:
            # A mirror says "not found" without the header by which the client knows that answer.
            is_missing = (
                isinstance(cause := error.__cause__, errors.HfHubHTTPError) and cause.response.status_code == 404
            )
            if offline or is_missing or _look_up(repo_id, file, revision, cache_folder) is not None:
                return None
            raise
        except httpx.TransportError:  # Version 1 of the client does not turn to the cache after a dropped connection.
            if _look_up(repo_id, file, revision, cache_folder) is None:
                raise
            return download(repo_id, file, revision, cache_folder=cache_folder, local_files_only=True)


def fetch(repo_id: str, files: Sequence[str], commit: str, **access: Any) -> Path:
    """Download files that must exist, and return their folder in the cache. ``access`` is passed to ``download``."""
    for file in files:
        if (path := download(repo_id, file, commit, **access)) is None:
            raise HubError(f"{file} of {repo_id} could not be read from the Hub or the cache. Download it again.")
    return Path(str(path).removesuffix(os.path.normpath(file)))


def read_files(name: str, files: Sequence[str], revision: str | None = None, **access: Any) -> dict[str, bytes]:
    """Those of ``files`` that a model's folder or repository has. ``access`` is passed to ``download``."""
    paths = [Path(name, file) if os.path.isdir(name) else download(name, file, revision, **access) for file in files]
    return {file: path.read_bytes() for file, path in zip(files, paths, strict=True) if path and path.is_file()}


@contextmanager
def explained_loading(name: str) -> Iterator[None]:
    """Turn the many ways in which loading a folder or a Hub id fails into one error with the model and the remedy."""
    is_local = os.path.exists(name)
    if not is_local and (os.path.isabs(name) or name.startswith(".") or name.count("/") > 1 or not name):
        raise FileNotFoundError(f"The model folder {name!r} does not exist. Give a saved model's folder or a Hub id.")
    if is_local and not MODEL_FOLDER.is_in(Path(name)):
        raise ModelError(f"{name} is not a model folder: it has no modules.json or config.json. Give the saved folder.")
    try:
        with nullcontext() if is_local else _explained_download(name):
            yield
    except (HubError, ModelError):
        raise
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise ModelError(
            f"The model in {name} could not be loaded ({first_line(error)}). If a file is damaged or missing, "
            "copy or download the model again."
        ) from error


def push(
    write: Callable[[Path, str], None],
    repo_id: str,
    *,
    mark: str,
    token: str | None = None,
    private: bool | None = None,
    message: str | None = None,
    exist_ok: bool = False,
    replace_card: bool = True,
    revision: str | None = None,
    create_pr: bool = False,
) -> str:
    """Upload what ``write(empty folder, full repository id)`` saves, and return the commit's or pull request's URL.

    One commit adds the new model and deletes the files of the model that was there. Other files stay, and so do the
    notes and metadata that were added to the card on the Hub. ``mark`` is the file that shows a model of the same
    kind: a branch that holds something else is replaced only with ``exist_ok``.
    """
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, errors, get_token

    if not (token or get_token()):
        raise HubError("Pushing needs a Hub token with write access. Run `hf auth login`, or set HF_TOKEN.")
    api, new_branch = HfApi(token=token), None
    with _explained_push(repo_id):
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        try:
            info = api.model_info(repo_id, revision=revision)
        except errors.RevisionNotFoundError:  # The branch will start as a copy of the main one.
            info, new_branch = api.model_info(repo_id), revision
    present = {sibling.rfilename for sibling in info.siblings or ()}
    if private and not info.private:
        raise HubError(f"{repo_id} exists and is public, so nothing was pushed. Make it private, or use another name.")
    if present - _IN_A_NEW_REPOSITORY and mark not in present and not (exist_ok or create_pr):
        raise HubError(
            f"{repo_id}{f' at {revision}' if revision else ''} holds something other than this kind of model, so "
            "nothing was pushed. Use another name, or replace it with exist_ok=True or --overwrite."
        )
    old_model = set(filter(MODEL_FOLDER.owns, present))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        folder.mkdir()
        write(folder, repo_id)
        files = {file.relative_to(folder).as_posix(): file for file in sorted(folder.rglob("*")) if file.is_file()}
        with _explained_push(repo_id):
            if README in present and not replace_card:
                files.pop(README, None)
            elif README in present and README in files:
                published = read_readme(
                    Path(api.hf_hub_download(repo_id, README, revision=info.sha, cache_dir=scratch))
                )
                if NOTES_MARK in published or mark in present or not old_model:  # Or else it describes another model.
                    files[README].write_text(keep_additions(read_readme(files[README]), published), encoding="utf-8")
            if new_branch:
                api.create_branch(repo_id, branch=new_branch, revision=info.sha, exist_ok=True)
            commit = api.create_commit(
                repo_id,
                [
                    *(CommitOperationDelete(name) for name in sorted(old_model - set(files))),
                    *(CommitOperationAdd(name, file) for name, file in files.items()),
                ],
                commit_message=message or "Upload a model with sbert_entail",
                revision=revision,
                create_pr=create_pr,
                parent_commit=info.sha,  # The Hub refuses the commit if the branch has changed since it was checked.
            )
    return str(commit.pr_url or commit.commit_url)


def _look_up(repo_id: str, file: str, revision: str | None, cache_folder: PathLike | None) -> object:
    """A cached file's path, the client's mark for a file that does not exist, or ``None`` if the Hub must be asked."""
    from huggingface_hub import try_to_load_from_cache

    with _explained_download(repo_id):
        return try_to_load_from_cache(repo_id, file, cache_dir=_cache(cache_folder), revision=revision)


def _cache(folder: PathLike | None) -> str | None:
    """The cache that sentence-transformers would use, so that nothing is downloaded twice."""
    return os.fspath(folder) if folder else os.getenv("SENTENCE_TRANSFORMERS_HOME")


@contextmanager
def _explained_download(name: str) -> Iterator[None]:
    from huggingface_hub import errors
    from huggingface_hub.utils import httpx

    try:
        yield
    except HubError:
        raise
    except errors.RevisionNotFoundError as error:
        raise HubError(
            f"The model {name} has no such revision on the Hub. Give a branch, a tag or a commit."
        ) from error
    except (OSError, errors.HFValidationError, httpx.TransportError) as error:
        raise HubError(
            f"The model {name!r} is not a folder here, and could not be read from the Hub or the cache "
            f"({first_line(error)}). Check the name and the connection, or try again later. A private model needs a "
            "token. To use only what is cached, set HF_HUB_OFFLINE=1."
        ) from error


@contextmanager
def _explained_push(repo_id: str) -> Iterator[None]:
    from huggingface_hub import errors
    from huggingface_hub.utils import httpx

    try:
        yield
    except errors.HFValidationError as error:
        raise HubError(f"{repo_id!r} is not a repository name ({first_line(error)}). Use user/name.") from error
    except Exception as error:
        # The client wraps some failures, such as an upload's or a card's, in a RuntimeError or a ValueError.
        cause: BaseException | None = error
        while cause and not isinstance(cause, (errors.HfHubHTTPError, httpx.TransportError, ConnectionError)):
            cause = cause.__cause__
        if cause is None:
            raise
        if isinstance(cause, errors.HfHubHTTPError):
            status = cause.response.status_code
            what, reason = f"The Hub answered {status}", cause.server_message or str(error)
            advice = _ADVICE.get(status, "Push again later")
        else:
            what, reason, advice = "The connection to the Hub failed", str(cause), "Check the connection and push again"
        raise HubError(
            f"{what} while pushing {repo_id} ({textwrap.shorten(reason, 400)}). {advice}. The local model is unchanged."
        ) from error
