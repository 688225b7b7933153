# A tag such as v0.2.0 makes a draft release, with a binary and a wheel for each system.
name: release

on:
  push:
    tags: ["v*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        # A Linux binary needs the C library of the system that built it, or a later one.
        system: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.system }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build
        run: |
          rustup default 1.95
          pipx run maturin build --out dist
      - name: Try
        run: |
          ending=
          [ "$RUNNER_OS" != Windows ] || ending=.exe
          binary=dist/evoledger-$RUNNER_OS-$RUNNER_ARCH$ending
          cp "target/dist/evoledger$ending" "$binary"
          test "$("$binary" --version)" = "evoledger ${GITHUB_REF_NAME#v}"
          "$binary" demo
          for ledger in tests/fixtures/format-*/; do
            "$binary" verify --ledger "$ledger/ledger" --checkpoint "$ledger/checkpoint.txt"
          done
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum evoledger-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag \
            --notes "For the action: sha256: $(sha256sum <SHA256SUMS | cut -c 1-64)" SHA256SUMS evoledger-*
