"""Old names, until their users have moved."""

from sbert_entail.model.adapters import difference, merge_difference, save_difference  # noqa: F401
from sbert_entail.runtime.adapter import FILE, describe  # noqa: F401
from sbert_entail.runtime.shipped import EMBEDDINGS as FOLDER  # noqa: F401
