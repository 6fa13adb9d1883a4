name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  archive:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: debian:12
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: scripts/package archive
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: build-portable/retryd-*.tar.gz
          if-no-files-found: error

  publish:
    needs: archive
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: release
          merge-multiple: true
      - run: scripts/release "$GITHUB_REF_NAME" release
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md release/*
        env:
          GH_TOKEN: ${{ github.token }}
