"""Old names, until their users have moved."""

from sbert_entail.runtime.backends import check_target  # noqa: F401
from sbert_entail.runtime.exported import is_exported  # noqa: F401
from sbert_entail.runtime.opening import is_judge  # noqa: F401
