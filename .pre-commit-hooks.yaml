- id: cofferdam
  name: cofferdam
  description: Judges what is about to be committed by the rules in cofferdam.toml
  entry: cofferdam check --base HEAD --unfinished
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
