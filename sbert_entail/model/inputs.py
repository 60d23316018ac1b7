"""Old names, until their users have moved."""

from sbert_entail.model.encoding import embedding_width, preprocess_options, warn_of_cut_texts  # noqa: F401
