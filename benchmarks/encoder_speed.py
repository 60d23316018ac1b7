"""Short sentences a second, for the ready-made model and for the encoders that it could have been built on."""

from __future__ import annotations

from common import parser, sample, write_result
from search_speed import in_turns

from sbert_entail import EntailmentModel

ENCODERS = ("all-MiniLM-L6-v2", "all-MiniLM-L12-v2", "all-mpnet-base-v2")

if __name__ == "__main__":
    options = parser(__doc__).parse_args()
    texts = sample(options.snli, 256, "validation")["hypothesis"][:]
    models = {name: EntailmentModel(f"sentence-transformers/{name}") for name in ENCODERS}
    models["ready-made"] = EntailmentModel.pretrained()
    seconds = in_turns(3, **{name: lambda _, model=model: model.encode(texts) for name, model in models.items()})
    write_result(options.results, "encoder-speed", {name: round(len(texts) / time) for name, time in seconds.items()})
