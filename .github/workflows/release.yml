# Builds the binaries, wheels and npm packages, and keeps them as the run's artifacts. It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUST_VERSION: 1.95.0

jobs:
  build:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # `platform` is Node's name. The Linux binaries are static, so one build serves glibc and musl alike.
        include:
          - { platform: linux-x64, runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { platform: darwin-x64, runner: macos-15-intel, target: x86_64-apple-darwin }
          - { platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin }
          - { platform: win32-x64, runner: windows-2025, target: x86_64-pc-windows-msvc }
    env:
      TARGET: ${{ matrix.target }}
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: grep -q "^version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the tools
        run: |
          rustup toolchain install "$RUST_VERSION" --profile minimal --target "$TARGET"
          rustup default "$RUST_VERSION"
          pip install --constraint tests/interop/pins/python2.txt maturin
          if [[ $RUNNER_OS == Linux ]]; then
            sudo apt-get update -qq
            sudo apt-get install -y -qq musl-tools
            echo "TARGET_CC=musl-gcc" >>"$GITHUB_ENV"
          fi
      - name: Build the wheel
        run: |
          build=(maturin build --locked --profile dist --target "$TARGET" --out dist)
          if [[ $RUNNER_OS == Linux ]]; then
            build+=(--compatibility manylinux_2_17 musllinux_1_1)
          fi
          "${build[@]}"
      - name: Try the wheel
        run: |
          pip install dist/*.whl
          cd "$RUNNER_TEMP"
          mcpreel demo
      - name: Archive the binary
        run: |
          folder=mcpreel-$PLATFORM
          mkdir -p "$folder/completions"
          binary=target/$TARGET/dist/mcpreel
          [[ $RUNNER_OS != Windows ]] || binary+=.exe
          cp "$binary" LICENSE-* "$folder"
          for shell in bash zsh fish powershell; do
            "$binary" completions "$shell" >"$folder/completions/mcpreel.$shell"
          done
          tar -czf "dist/$folder.tar.gz" "$folder"
      - uses: actions/upload-artifact@v4
        with:
          name: build-${{ matrix.platform }}
          path: dist
          if-no-files-found: error

  collect:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/download-artifact@v4
        with:
          pattern: build-*
          merge-multiple: true
          path: dist
      - name: Make the npm packages
        run: |
          binaries=()
          for archive in dist/mcpreel-*.tar.gz; do
            folder=$(basename "$archive" .tar.gz)
            tar -xzf "$archive" -C "$RUNNER_TEMP"
            binaries+=("${folder#mcpreel-}=$(echo "$RUNNER_TEMP/$folder"/mcpreel*)")
          done
          npm install --prefix bindings/node
          node bindings/node/pack.mjs dist "${binaries[@]}"
      - name: Try the npm packages
        run: |
          mkdir "$RUNNER_TEMP/project"
          cd "$RUNNER_TEMP/project"
          npm install --offline "$GITHUB_WORKSPACE"/dist/mcpreel-[0-9]*.tgz "$GITHUB_WORKSPACE"/dist/mcpreel-linux-x64-*.tgz
          npx --no mcpreel demo
      - name: List the checksums
        working-directory: dist
        run: sha256sum -- mcpreel* >SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist
          if-no-files-found: error
