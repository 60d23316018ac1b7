"""A saved model's folder: which of its files are the model's, and not the user's or a run's checkpoints."""

from __future__ import annotations

import re
from pathlib import Path

from sbert_entail.core.folders import Layout

# It marks a judge that is saved as a CrossEncoder, and holds the facts of its card.
JUDGE_FILE = "entailment_judge.json"
MANIFEST_FILE = "entailment_onnx.json"
RIVAL_FILE = "rival_model.json"

_MODEL_FILE = re.compile(
    r"""
    # The subfolder of a stock module, or of an export.
    ( \d+_\w*(Transformer|Pooling|Dense|Normalize|LayerNorm|Dropout|Embeddings?|WordWeights|LSTM|CNN|BoW|Score)/
    | onnx/ | openvino/ )?
    ( (model|pytorch_model|tf_model|flax_model|rust_model|adapter_model|rival_model)
      (-\d+-of-\d+)? \.(safetensors|bin|h5|msgpack|ot) (\.index\.json)?
    | model\.onnx(_data)? | (?<=onnx/)[^/]+\.onnx([_.]data)? | openvino_model\w*\.(xml|bin)
    | ( config | modules | config_sentence_transformers | rival_model | entailment_(head|card|judge|onnx)
      | (adapter|generation|processor|preprocessor|tokenizer|whitespacetokenizer|sentence_[a-z-]+|router)_config
      | (wordembedding|lstm|cnn|openvino)_config | tokenizer | special_tokens_map | added_tokens | vocab
      | chat_template )\.json
    | (vocab|merges)\.txt | (spm|spiece|tokenizer|sentencepiece\.bpe)\.model | chat_template\.jinja
    | topic_map\.safetensors )
    """,
    re.VERBOSE,
)


MODEL_FOLDER = Layout(
    entry_files=("config.json", "adapter_config.json", MANIFEST_FILE, "modules.json"),
    owns=_MODEL_FILE.fullmatch,
)


def is_rival(name: str) -> bool:
    """Whether this is the folder of one of the paper's rival models, whose head is of another kind."""
    return Path(name, RIVAL_FILE).expanduser().is_file()
