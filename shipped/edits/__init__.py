"""Rules that make minimal pairs: English sentences that differ by one edit. They need WordNet 3."""
