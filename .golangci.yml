version: "2"

run:
  # The slow suites are behind these tags, and are linted like the rest.
  build-tags: [chaos, chart, console, dist, hive, proxy, scripts]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, intrange, misspell, modernize, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    misspell:
      mode: restricted
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
