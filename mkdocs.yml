site_name: simbec
site_dir: build/manual
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters: ["!^_"]
            heading_level: 2
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
nav:
  - index.md
  - eeg.md
  - time-structure.md
  - pulses.md
  - embeddings.md
  - extracting.md
  - quality.md
  - command-line.md
  - formats.md
  - tables.md
  - time.md
  - moving.md
  - scaling.md
  - awkward-input.md
  - contrasts.md
  - papers.md
  - experiments.md
  - scoreboard.md
  - benchmarks.md
  - architecture.md
  - reference.md
