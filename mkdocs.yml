site_name: pickcite
theme:
  name: mkdocs
  highlightjs: false  # It would be fetched from another site.
  navigation_depth: 3
hooks: [docs/hooks.py]
exclude_docs: hooks.py
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [shared, integrations]
          options:
            heading_level: 3
            inherited_members: true
            show_if_no_docstring: true
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
nav:
  - Start: index.md
  - Route messages: [decisions.md, fitting.md]
  - Answer: [citations.md, conversations.md, llamaindex.md, files.md, cli.md]
  - Check: checking.md
  - Extract: extraction.md
  - Agents: agents.md
  - Production: [servers.md, engine.md, models.md, tokens.md, troubleshooting.md]
  - Deeper: [how-it-works.md, extending.md, reference.md, moving.md, benchmarks.md, speed.md]
  - Changes: CHANGELOG.md
  - Contribute: [contributing.md, architecture.md]
