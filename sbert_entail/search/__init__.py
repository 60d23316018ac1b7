"""Search for what entails, follows from or contradicts a statement. Nothing here imports torch."""

from sbert_entail.search.index import EntailmentIndex
from sbert_entail.search.ramps import document_vectors, query_vectors
from sbert_entail.search.reranking import rerank
from sbert_entail.search.topics import fit_topic_map, topic_vectors

__all__ = ["EntailmentIndex", "document_vectors", "fit_topic_map", "query_vectors", "rerank", "topic_vectors"]
