name: macOS

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  link-and-run:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4

      - name: Get a recent Rust
        run: rustup update stable && rustup default stable

      - name: Build, then link with Xcode's clang and swiftc and run the results
        run: make test

      - name: Link Lua beside Xcode's linker
        run: make demo
