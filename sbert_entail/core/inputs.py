"""Checks the texts and embeddings that a user passes, and turns them into embeddings.

An embedding may be a NumPy array, a tensor on any device, or a list of numbers as JSON gives it.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sbert_entail.core.errors import DataError, ModelError
from sbert_entail.core.scoring import spans
from sbert_entail.core.texts import clean_text

if TYPE_CHECKING:
    from sbert_entail.core.protocols import Encoder

TextOrEmbedding: TypeAlias = str | ArrayLike
TextsOrEmbeddings: TypeAlias = TextOrEmbedding | Iterable[TextOrEmbedding]
Pairs: TypeAlias = Iterable[Sequence[TextOrEmbedding] | Mapping[str, TextOrEmbedding] | np.ndarray]
Batch: TypeAlias = list[Any] | np.ndarray

_CHECKED_ROWS = 1024
_WORTH_A_PROGRESS_BAR = 5000


def as_batch(items: Any, role: str) -> tuple[Batch, bool]:
    """Texts or embeddings as a list or a matrix, and whether one was given alone. ``role`` names them in errors."""
    items = _from_tensor(items)
    if isinstance(items, np.ndarray) and items.dtype.kind in "fiub" and items.ndim == 2:
        return items, False
    if isinstance(items, str) or (isinstance(items, np.ndarray) and items.dtype.kind in "fiub" and items.size):
        return [items], True
    if isinstance(items, (Mapping, bytes)) or hasattr(items, "itertuples") or not isinstance(items, Iterable):
        raise DataError(f"The {role} is a {type(items).__name__}. Give a text or an embedding, or a list of them.")
    items = list(items)
    return ([items], True) if is_embedding(items) else (items, False)


def embed(model: Encoder, batch: Batch, role: str, **encode_options: Any) -> np.ndarray:
    """``(n, d)`` embeddings for what ``as_batch`` returned. A matrix of embeddings is checked, and not copied."""
    width = model.embedding_width()
    if isinstance(batch, np.ndarray) and len(batch):
        _checked_embedding(batch[0], width, f"Each {role}")
        for span in spans(len(batch), _CHECKED_ROWS):
            if not (finite := np.isfinite(batch[span]).all(axis=1)).all():
                raise _not_finite(f"{role.capitalize()} {span.start + finite.argmin()}")
        return batch
    items = (_checked(item, width, f"{role.capitalize()} {row}", "text", role) for row, item in enumerate(batch))
    embeddings, rows = _embed_distinct(items, width, lambda texts: encode_texts(model, texts, **encode_options))
    return embeddings if np.array_equal(rows, np.arange(len(rows))) else embeddings[rows]


def embed_pairs(pairs: Any, width: int, encode: Callable[[list[str]], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct embeddings ``(m, d)``, and each pair's two rows among them ``(n, 2)``, below 0 if not a text's."""
    embeddings, rows = _embed_distinct((_checked(item, width, *place) for item, place in _sides(pairs)), width, encode)
    return embeddings, rows.reshape(-1, 2)


def encode_texts(model: Encoder, texts: list[str], unread: dict[str, Any] | None = None, **options: Any) -> np.ndarray:
    """``(n, d)`` for clean, distinct texts. What is cut or cannot be read is warned of, and added to ``unread``."""
    if checker := model.text_checker():
        ({} if unread is None else unread).update(checker.warn(texts))
    if options.get("show_progress_bar") is None and len(texts) >= _WORTH_A_PROGRESS_BAR:
        options["show_progress_bar"] = True
    embeddings = model.embed_texts(texts, **options)
    if not np.isfinite(embeddings).all():
        raise _not_finite("An embedding")
    return embeddings


def as_texts(items: Any, role: str) -> list[str]:
    """One text or several as a list of clean texts, where an embedding will not do."""
    batch, _ = as_batch(items, role)
    return [_checked_text(item, f"{role.capitalize()} {row}", "text", role) for row, item in enumerate(batch)]


def text_pairs(pairs: Any) -> list[tuple[str, str]]:
    """Pairs of clean texts, where an embedding will not do."""
    texts = [_checked_text(item, *place) for item, place in _sides(pairs)]
    return list(zip(texts[::2], texts[1::2], strict=True))


def unwrapped(model: Any) -> Encoder:
    """The model itself, if ``torch.compile`` has wrapped it. Anything but an ``Encoder`` is refused."""
    model = getattr(model, "_orig_mod", model)
    if hasattr(model, "embed_texts"):
        return model
    if hasattr(model, "named_modules"):
        raise ModelError(f"A {type(model).__name__} has no trained entailment head. Load it with EntailmentModel.")
    raise TypeError(f"This needs a model, not {type(model).__name__}. Load it with EntailmentModel.")


def is_one_pair(pairs: object) -> bool:
    return isinstance(pairs, (tuple, list)) and len(pairs) == 2 and all(isinstance(text, str) for text in pairs)


def is_embedding(item: object) -> bool:
    """Whether it is meant as an embedding. It may still have the wrong shape."""
    if isinstance(item, (list, tuple)):
        return bool(item) and all(issubclass(kind, numbers.Real) and kind is not bool for kind in set(map(type, item)))
    return isinstance(item, np.ndarray) or hasattr(item, "is_floating_point")


def _sides(pairs: Any) -> Iterator[tuple[Any, tuple[str, str, str]]]:
    """Each premise and hypothesis in turn, with the words that name it in an error."""
    if isinstance(pairs, (str, Mapping)) or hasattr(pairs, "itertuples"):
        raise DataError(f"Expected a list of (premise, hypothesis) pairs, not a {type(pairs).__name__}.")
    for number, pair in enumerate(map(_from_tensor, pairs)):
        where = f"Pair {number}"
        if isinstance(pair, Mapping) and {"premise", "hypothesis"} <= pair.keys():
            pair = pair["premise"], pair["hypothesis"]
        is_sequence = isinstance(pair, (tuple, list)) or (isinstance(pair, np.ndarray) and pair.ndim > 0)
        if not is_sequence or len(pair) != 2:
            raise DataError(f"{where} is {repr(pair)[:60]}. Each pair must be (premise, hypothesis).")
        yield pair[0], (where, "premise", "pair")
        yield pair[1], (where, "hypothesis", "pair")


def _checked(item: Any, width: int, where: str, role: str, holder: str) -> str | np.ndarray:
    if isinstance(item, str) or not is_embedding(item):
        return clean_text(item, role, where, holder)
    return _checked_embedding(item, width, where if role == "text" else f"{where}: the {role}")


def _checked_text(item: Any, where: str, role: str, holder: str) -> str:
    if is_embedding(item):
        raise DataError(f"{where}: the {role} is an embedding, and words are needed here. Give its text.")
    return clean_text(item, role, where, holder)


def _embed_distinct(
    items: Iterable[str | np.ndarray], width: int, encode: Callable[[list[str]], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The embeddings, with each distinct text encoded once, and each item's row among them."""
    texts: dict[str, int] = {}
    given: list[np.ndarray] = []
    rows = []
    for item in items:
        if isinstance(item, str):
            rows.append(texts.setdefault(item, len(texts)))
        else:  # These rows count from the end, since the number of texts is not known yet.
            given.append(item)
            rows.append(-len(given))
    embeddings = encode(list(texts)) if texts else np.zeros((0, width), dtype=np.float32)
    return np.vstack([embeddings, *reversed(given)]) if given else embeddings, np.array(rows, dtype=np.intp)


def _checked_embedding(item: Any, width: int, what: str) -> np.ndarray:
    item = _from_tensor(item)
    if isinstance(item, np.ndarray) and item.dtype.kind != "f":
        raise DataError(f"{what} is an array of {item.dtype}. Pass floating-point embeddings, not quantised ones.")
    if np.shape(item) != (width,):
        raise DataError(f"{what} has shape {np.shape(item)}, not ({width},). Pass one embedding from this model.")
    try:
        with np.errstate(over="ignore"):
            embedding = np.asarray(item, dtype=np.float32)
    except OverflowError as error:
        raise _not_finite(what) from error
    if not np.isfinite(embedding).all():
        raise _not_finite(what)
    return embedding


def _from_tensor(item: Any) -> Any:
    """A torch tensor as an array, without importing torch. Anything else is returned as it is."""
    if not hasattr(item, "is_floating_point"):
        return item
    tensor = item.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy()


def _not_finite(what: str) -> ModelError:
    return ModelError(f"{what} holds NaN or infinity. If the model made it, load the model in float32.")
