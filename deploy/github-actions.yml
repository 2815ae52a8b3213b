# A workflow for .github/workflows: each push to main warms the team's ltod server.
# The runner needs ld64.ltod and ltoctl on its PATH, and the project must link with ltod.
name: Warm the link cache

on:
  push:
    branches: [main]

# Only the newest commit's links are worth pinning.
concurrency:
  group: warm-ltod
  cancel-in-progress: true

permissions:
  contents: read

jobs:
  warm:
    runs-on: [self-hosted, macOS]
    env:
      LTOD_SERVER: ${{ vars.LTOD_SERVER }}
    steps:
      - uses: actions/checkout@v4

      - name: Build, and record each link
        env:
          LTOD_TOKEN: ${{ secrets.LTOD_LINK_TOKEN }}
          LTOD_RECORD: ${{ runner.temp }}/links
          CFLAGS: -flto
          CXXFLAGS: -flto
          LDFLAGS: -flto -fuse-ld=ltod
        run: |
          cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=RelWithDebInfo
          cmake --build build

      - name: Warm the cache, and keep these links from eviction
        env:
          # Pinning takes the admin role.
          LTOD_TOKEN: ${{ secrets.LTOD_ADMIN_TOKEN }}
          # That of the developers' tokens.
          NAMESPACE: ${{ vars.LTOD_NAMESPACE }}
        run: ltoctl warm "$RUNNER_TEMP/links" --pin main --namespace "$NAMESPACE"
