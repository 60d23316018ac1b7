"""Search for what entails, follows from or contradicts a statement."""

from sbert_entail.search.index import EntailmentIndex
from sbert_entail.search.vectors import document_vectors, query_vectors

__all__ = ["EntailmentIndex", "document_vectors", "query_vectors"]
