"""Runs an exported folder on ONNX Runtime.

A batch holds inputs of one length, so no work goes to padding. Each batch runs on one thread, and several run at once.
So an input's result depends neither on the other inputs nor on the number of cores, and a session survives a fork.
"""

from __future__ import annotations

import contextlib
import functools
import math
import mmap
import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
import onnxruntime
from tokenizers import Encoding, Tokenizer

from sbert_entail.core.errors import first_line
from sbert_entail.core.model_folder import MODEL_FOLDER
from sbert_entail.core.progress import progress
from sbert_entail.runtime.exported import (
    FORMAT,
    GRAPH_FILE,
    INPUTS,
    MANIFEST_FILE,
    TOKENIZER_FILE,
    Manifest,
    checksum,
    read_manifest,
)

# A batch of this many tokens keeps the matrix products busy, and still fits in a core's cache.
_BATCH_TOKENS = 256
_TOKENISED_AT_ONCE = 4096
_PROVIDERS = ["CPUExecutionProvider"]
_CGROUP = Path("/sys/fs/cgroup")

Input = TypeVar("Input", str, tuple[str, str])


class Session:
    """An exported folder, checked and ready to run. Threads may share it.

    It keeps the folder's ``files`` mapped, so it can be saved again even if the folder has since been deleted.
    """

    mark = MANIFEST_FILE

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        MODEL_FOLDER.read(path, lambda: self._open(path))

    def _open(self, path: Path) -> None:
        self.manifest, self._checksums = read_manifest(path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # It would keep a plan for each shape of batch.
        options.log_severity_level = 3  # Errors only.
        if _int8_sums_saturate():  # This setting mends them, but would halve the speed of processors that need none.
            options.add_session_config_entry("session.x64quantprecision", "1")
        try:
            self.files = {name: _mapped(path / name, expected) for name, expected in self._checksums.items()}
            self.tokenizer = Tokenizer.from_buffer(self.files[TOKENIZER_FILE][:])
            self._runtime = onnxruntime.InferenceSession(path / GRAPH_FILE, options, _PROVIDERS)
        except Exception as error:  # The errors of the two libraries have no narrower base.
            raise FORMAT.damaged(path, first_line(error)) from error
        self._inputs = [value.name for value in self._runtime.get_inputs()]
        width = self._runtime.get_outputs()[0].shape[-1]
        if isinstance(width, int) and width != self.manifest.width:
            raise FORMAT.damaged(path, f"its graph gives {width} numbers, and its manifest says {self.manifest.width}")
        self.tokenizer.no_padding()
        if self.manifest.kind == "judge":  # A judge measures whole texts, and splits them itself.
            self.tokenizer.no_truncation()
        else:
            self.tokenizer.enable_truncation(self.manifest.max_tokens)

    def __reduce__(self) -> tuple[type[Session], tuple[Path]]:
        return Session, (self.path,)

    def identity(self) -> object:
        return self._checksums

    def write(self, folder: Path, manifest: Manifest) -> None:
        for name, content in self.files.items():
            (folder / name).write_bytes(content)
        manifest.write(folder)

    def run(self, inputs: Sequence[Input], batch_size: int = 32, show_progress_bar: bool | None = None) -> np.ndarray:
        """The graph's output for each text or pair, ``(n, width)``."""
        if batch_size < 1:
            raise ValueError(f"batch_size is {batch_size}. Give a whole number above 0.")
        outputs = np.empty((len(inputs), self.manifest.width), np.float32)
        with contextlib.ExitStack() as stack:
            threads = min(usable_cores(), len(inputs))
            mapped = stack.enter_context(ThreadPoolExecutor(threads)).map if threads > 1 else map
            action, unit = ("Judging", "pairs") if self.manifest.kind == "judge" else ("Encoding", "texts")
            bar = stack.enter_context(progress(action, len(inputs), unit, bool(show_progress_bar)))
            for start in range(0, len(inputs), _TOKENISED_AT_ONCE):
                encodings = self._tokenise(inputs[start : start + _TOKENISED_AT_ONCE])
                batches = _batches(encodings, batch_size)
                results = mapped(self._run_batch, [[encodings[row] for row in rows] for rows in batches])
                for rows, result in zip(batches, results, strict=True):
                    outputs[start + np.array(rows)] = result
                    bar.update(len(rows))
        return outputs

    def _tokenise(self, inputs: Sequence[Input]) -> list[Encoding]:
        prompt = self.manifest.prompt
        prompted = [prompt + one if isinstance(one, str) else (prompt + one[0], one[1]) for one in inputs]
        return self.tokenizer.encode_batch_fast(prompted)

    def _run_batch(self, encodings: list[Encoding]) -> np.ndarray:
        columns = np.array([(one.ids, one.type_ids) for one in encodings], np.int64)[..., : self.manifest.max_tokens]
        feed = {name: np.ascontiguousarray(columns[:, INPUTS.index(name)]) for name in self._inputs}
        return self._runtime.run(None, feed)[0]


def usable_cores() -> int:
    """The cores that this process may use: the least of its affinity, its container's quota and OMP_NUM_THREADS."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    with contextlib.suppress(KeyError, ValueError):
        limits.append(int(os.environ["OMP_NUM_THREADS"]))
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # Control groups v2, and v1.
        with contextlib.suppress(OSError, ValueError):
            quota, period = (int(word) for name in files for word in (_CGROUP / name).read_text().split())
            limits.append(math.ceil(quota / period))
    return min(limit for limit in limits if limit > 0)


@functools.cache
def _int8_sums_saturate() -> bool:
    """x86 processors that lack VNNI add int8 products in 16 bits. The graph that tries it has one ``MatMulInteger``."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    graph = onnxruntime.InferenceSession(Path(__file__).with_name("int8_product.onnx"), options, _PROVIDERS)
    (sums,) = graph.run(None, {"a": np.full((8, 64), 255, np.uint8), "b": np.full((64, 16), 127, np.int8)})
    return bool((sums != 64 * 255 * 127).any())


def _mapped(path: Path, expected_checksum: str) -> mmap.mmap | bytes:
    if checksum(path) != expected_checksum:
        raise ValueError(f"{path.name} does not match its checksum")
    with path.open("rb") as stream:
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""


def _batches(encodings: Sequence[Encoding], batch_size: int) -> list[list[int]]:
    """The rows of each batch. The longest come first, so that the threads finish together."""
    by_length = defaultdict(list)
    for row, encoding in enumerate(encodings):
        by_length[len(encoding)].append(row)
    batches = []
    for length, rows in sorted(by_length.items(), reverse=True):
        size = min(batch_size, max(1, _BATCH_TOKENS // max(1, length)))
        batches += [rows[start : start + size] for start in range(0, len(rows), size)]
    return batches
