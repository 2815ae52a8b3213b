# A workflow for .github/workflows: main saves the app's sizes, and each pull request shows what it
# adds to them, and fails past a budget. The runner is as for github-actions.yml.
name: Size

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    # Named, so that a pipe fails if any part of it does.
    shell: bash

jobs:
  size:
    runs-on: [self-hosted, macOS]
    steps:
      - uses: actions/checkout@v4

      - name: Build
        env:
          CFLAGS: -flto
          CXXFLAGS: -flto
          LDFLAGS: -flto -fuse-ld=ltod
        run: |
          cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release
          cmake --build build

      - name: Measure main
        if: github.event_name == 'push'
        run: ltoctl size build/app --json >sizes.json

      - uses: actions/cache/save@v4
        if: github.event_name == 'push'
        with:
          path: sizes.json
          key: sizes-${{ github.sha }}

      - uses: actions/cache/restore@v4
        if: github.event_name == 'pull_request'
        with:
          path: sizes.json
          key: sizes-${{ github.event.pull_request.base.sha }}
          restore-keys: sizes-

      - name: Compare with main
        if: github.event_name == 'pull_request'
        run: |
          ltoctl size build/app --diff sizes.json --markdown --budget total=50MB --budget growth=1% |
            tee -a "$GITHUB_STEP_SUMMARY"
