# The standard linters, and others that find faults rather than matters of taste.
version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bidichk # invisible characters that reorder source text
    - bodyclose
    - durationcheck # a duration multiplied by a duration
    - errorlint # comparisons that miss a wrapped error
    - gocheckcompilerdirectives # a misspelt //go: line is silently ignored
    - makezero # append to a slice made with a length
    - nilerr
    - nilnesserr
    - nolintlint
    - nosprintfhostport # breaks on IPv6
    - wastedassign
  settings:
    govet:
      enable:
        - nilness
        - unusedwrite
    nolintlint:
      require-explanation: true
      require-specific: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
