"""What makes a scan of documents a check that a team can keep: places, a baseline and reports."""
