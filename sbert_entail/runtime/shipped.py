"""Old names, until their users have moved."""

from sbert_entail.ready_made import ReadyMade

EMBEDDINGS, JUDGE = ReadyMade("embeddings").folder, ReadyMade("judge").folder
FOLDERS = {"embeddings": EMBEDDINGS, "judge": JUDGE}
