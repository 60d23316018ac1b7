"""One reader for each format of document. Each turns its format into the blocks of ``data.blocks``."""
