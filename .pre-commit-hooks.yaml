- id: cofferdam
  name: cofferdam
  description: Judges what is about to be committed by the rules in cofferdam.toml
  entry: cofferdam check --base HEAD --unfinished --tracked --trust-base
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
