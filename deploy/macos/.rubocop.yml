# Where Homebrew's style departs from RuboCop's own.
AllCops:
  NewCops: enable
  SuggestExtensions: false
  TargetRubyVersion: 3.1
Layout/SpaceAroundOperators:
  Enabled: false
Metrics/AbcSize:
  Enabled: false
Style/StringLiterals:
  EnforcedStyle: double_quotes
Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes
