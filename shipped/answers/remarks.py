"""Train the model that tells claims from remarks: python -m shipped.answers.remarks EMBEDDINGS DATA"""

from __future__ import annotations

import itertools
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy
from scipy.sparse import csr_array, vstack
from sklearn.linear_model import LogisticRegression

from sbert_entail.claims import remarks
from sbert_entail.claims.answers import Part
from sbert_entail.claims.retrieval import topic_encoder
from sbert_entail.ready_made import MULTILINGUAL, ReadyMade
from sbert_entail.runtime.opening import open_model
from shipped.answers.sentences import held_out_parts, labelled_parts
from shipped.languages.pairs import answer_sentences
from shipped.memories.pairs import world_names

_AT_ONCE = 500


def main(model: str, data: Path) -> None:
    topics = topic_encoder(open_model(model))
    labelled = labelled_parts(data)
    if model == MULTILINGUAL:  # They are few beside the English ones, so each counts three times.
        labelled += [(Part(text, text), label) for label, text in answer_sentences()] * 3
        # A bare name answers a question, though most names in the English sentences are in greetings.
        people = [name.split() for name in world_names()["person"] if name.count(" ") == 1]
        names = [f"{first} {last}." for (first, _), (_, last) in itertools.product(people, people[:10])]
        labelled += [(Part(name, name), "claim") for name in [*names, *itertools.chain(*world_names().values())]]
    parts, labels = zip(*labelled, strict=True)
    blocks = (parts[start : start + _AT_ONCE] for start in range(0, len(parts), _AT_ONCE))
    features = vstack([csr_array(remarks.features(block, topics([part.plain for part in block]))) for block in blocks])
    fitted = LogisticRegression(C=3, class_weight="balanced", max_iter=300).fit(
        features, [remarks.CLASSES.index(label) for label in labels]
    )
    arrays = {"weight": fitted.coef_.T, "bias": fitted.intercept_, "probe": topics([remarks.PROBE])[0]}
    file = ReadyMade("embeddings", model).folder / remarks.WEIGHTS_FILE
    safetensors.numpy.save_file({name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}, file)
    file.chmod(0o644)

    parts, labels = zip(*held_out_parts(), strict=True)
    found = remarks.are_claims(model, parts, topics([part.plain for part in parts]), has_question=False)
    wrong = [
        (label, part.text) for part, label, one in zip(parts, labels, found, strict=True) if one != (label == "claim")
    ]
    print(f"Trained on {features.shape[0]:,} sentences. Of {len(parts)} held out, {len(wrong)} are wrong:")
    print(*wrong, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
