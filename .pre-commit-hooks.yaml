# A change in one file can conflict with any other, so the hook reads every source in `args`, not only the staged files.
- id: conflicts
  name: Find statements that contradict each other
  entry: sbert-entail conflicts --fail
  args: [docs]
  language: system
  pass_filenames: false
