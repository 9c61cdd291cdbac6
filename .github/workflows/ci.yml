name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          # cargo cannot install from a shallow clone.
          fetch-depth: 0
      - run: rustup toolchain install stable --profile minimal --component clippy,rustfmt && rustup default stable
      - uses: Swatinem/rust-cache@v2
      - run: scripts/test
      - run: scripts/check-install

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The container keeps the glibc that the binary asks for older than the runner's.
          - { os: ubuntu-24.04, container: "rust:1-bookworm", target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, container: "rust:1-bookworm", target: aarch64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-latest, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal --target "$TARGET" && rustup default stable
      - run: cargo build --locked --release --target "$TARGET"
      - run: tar -czf "loop-$TARGET.tar.gz" LICENSE README.md -C "target/$TARGET/release" loop
      - uses: actions/upload-artifact@v4
        with:
          name: loop-${{ matrix.target }}
          path: loop-${{ matrix.target }}.tar.gz
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: [test, build]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum loop-*.tar.gz > SHA256SUMS
      # A draft, so that a person publishes it.
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes loop-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
