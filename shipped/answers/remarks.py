"""Train the model that tells claims from remarks: python -m shipped.answers.remarks DATA"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import safetensors.numpy
from scipy.sparse import csr_array, vstack
from sklearn.linear_model import LogisticRegression

from sbert_entail.claims import remarks
from sbert_entail.claims.retrieval import topic_encoder
from sbert_entail.runtime.opening import open_model
from shipped.answers.sentences import held_out_parts, labelled_parts

_AT_ONCE = 500


def main(data: Path) -> None:
    topics = topic_encoder(open_model())
    parts, labels = zip(*labelled_parts(data), strict=True)
    blocks = (parts[start : start + _AT_ONCE] for start in range(0, len(parts), _AT_ONCE))
    features = vstack([csr_array(remarks.features(block, topics([part.plain for part in block]))) for block in blocks])
    fitted = LogisticRegression(C=3, class_weight="balanced", max_iter=300).fit(
        features, [remarks.CLASSES.index(label) for label in labels]
    )
    arrays = {"weight": fitted.coef_.T, "bias": fitted.intercept_, "probe": topics([remarks.PROBE])[0]}
    safetensors.numpy.save_file(
        {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}, remarks.WEIGHTS_FILE
    )

    parts, labels = zip(*held_out_parts(), strict=True)
    found = remarks.are_claims(parts, topics([part.plain for part in parts]), has_question=False)
    wrong = [
        (label, part.text) for part, label, one in zip(parts, labels, found, strict=True) if one != (label == "claim")
    ]
    print(f"Trained on {features.shape[0]:,} sentences. Of {len(parts)} held out, {len(wrong)} are wrong:")
    print(*wrong, sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
