"""What checking answers learns from: pairs for the judges, sentences that claim nothing, and the fitted weights."""
