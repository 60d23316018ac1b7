"""The test cases and the peers that the runners share."""
