"""The ready-made model: what training added to a public encoder, and nothing of the encoder itself."""
