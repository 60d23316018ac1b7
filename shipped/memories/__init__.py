"""Terse memories, as assistants' tools store them, for training the judges. The text is model-written and -labelled.

``life.txt``, ``projects.txt`` and ``events.txt`` hold families: an anchor, and then lines of ``kind: text``.
``episodes.txt`` holds groups of memories of one person that can all hold at once. ``world.toml`` holds relations
between things. ``slots.txt`` holds states, and the events that end only them.

A line that starts with a lower-case verb, or with ``'s``, has no subject. Each pair gives it one at random, or none.
"""
