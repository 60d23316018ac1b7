"""Fixed word vectors for the LSTMs, from a GloVe file or from a model's embedding table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from sentence_transformers.sentence_transformer.modules import WordEmbeddings
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
from tqdm.auto import tqdm
from transformers import PreTrainedTokenizerFast

from sbert_entail.core.errors import DataError, ModelError
from sbert_entail.data.streams import File
from sbert_entail.model.cross_encoder import plain_tokenizer
from sbert_entail.model.entailment_model import EntailmentModel

WIDTH = 300
# A model's own table is about 25 times smaller, and under SGD an LSTM then takes long to start learning.
_DEVIATION = 1.0
# GloVe lists words by frequency. Past these, it keeps only the words of the data.
_COMMON_WORDS = 100_000
# On a CPU, training on a batch takes time in the square of its longest text.
_MOST_TOKENS = 512
_UNKNOWN = "[UNK]"


def word_vectors(source: str, texts: Iterable[str]) -> WordEmbeddings:
    path = Path(source).expanduser()
    if path.is_file():
        return _from_glove(File(path), texts)
    if re.search(r"\.(txt|vec|gz|zip|bz2|xz)$", source, re.I):
        raise FileNotFoundError(f"{source} does not exist. Give a GloVe file, or a model's folder or Hub id.")
    return _from_model(source)


def _from_model(name: str) -> WordEmbeddings:
    """A table that is wider than ``WIDTH`` keeps its principal components."""
    encoder = EntailmentModel(name, device="cpu")
    if encoder.transformers_model is None:
        raise ModelError(f"{name} has no table of token embeddings. Give a model such as BERT, or a GloVe file.")
    table = encoder.transformers_model.get_input_embeddings().weight.detach().double()
    table = table - table.mean(dim=0)
    if table.shape[1] > WIDTH:
        table = table @ torch.linalg.eigh(table.T @ table).eigenvectors[:, -WIDTH:]
    tokenizer = plain_tokenizer(encoder)
    tokenizer.post_processor = None  # No marks around the sentence.
    return _module(tokenizer, (table * _DEVIATION / table.std()).float())


def _from_glove(file: File, texts: Iterable[str]) -> WordEmbeddings:
    """A word that has no vector is read as zeros. If the file is in lower case, the texts are lowered too."""
    splitter = pre_tokenizers.BertPreTokenizer()
    wanted = {form for text in texts for word, _ in splitter.pre_tokenize_str(text) for form in (word, word.lower())}
    vectors: dict[str, np.ndarray] = {}
    for position, (where, word, numbers) in enumerate(_entries(file)):
        if word not in vectors and word != _UNKNOWN and (position < _COMMON_WORDS or word in wanted):
            vectors[word] = _vector(numbers, where)
    if not vectors:
        raise DataError(f"{file.name} has no word vectors. Give a word and its numbers on each line.")
    tokenizer = Tokenizer(models.WordLevel({word: row for row, word in enumerate([_UNKNOWN, *vectors])}, _UNKNOWN))
    tokenizer.pre_tokenizer = splitter
    if all(word == word.lower() for word in vectors):
        tokenizer.normalizer = normalizers.Lowercase()
    return _module(tokenizer, torch.from_numpy(np.pad(np.stack(list(vectors.values())), ((1, 0), (0, 0)))))


def _entries(file: File) -> Iterator[tuple[str, str, list[str]]]:
    """The first line fixes the width, since a few of GloVe's words hold spaces."""
    width = 0
    for number, line in enumerate(tqdm(file.lines(), desc="Reading word vectors", unit=" words"), 1):
        cells = line.rstrip().replace("\t", " ").split(" ")
        if cells == [""] or (not width and len(cells) == 2 and "".join(cells).isdecimal()):  # word2vec's header
            continue
        width, where = width or len(cells) - 1, f"{file.name}, line {number}"
        word = cells[: len(cells) - width]
        if not 0 < width < len(cells) or (len(word) > 1 and re.fullmatch(r"-?\d*\.\d+(e-?\d+)?", word[-1])):
            raise DataError(f"{where} is not a word and {width or 'its'} numbers. Mend it, or download the file again.")
        yield where, " ".join(word), cells[-width:]


def _vector(numbers: list[str], where: str) -> np.ndarray:
    try:
        return np.asarray_chkfinite(numbers, dtype=np.float32)
    except ValueError as error:
        raise DataError(f"{where} has a value that is not a finite number. Give a GloVe text file.") from error


def _module(tokenizer: Tokenizer, table: torch.Tensor) -> WordEmbeddings:
    return WordEmbeddings(PreTrainedTokenizerFast(tokenizer_object=tokenizer), table, max_seq_length=_MOST_TOKENS)
