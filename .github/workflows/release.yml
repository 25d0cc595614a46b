name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the crate's version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      - run: echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - run: make dist
      - name: Test the library in the archive
        run: |
          tar -xzf target/dist/*.tar.gz -C "$RUNNER_TEMP" --strip-components 1
          CACHEGUARD_MODULE="$RUNNER_TEMP/libcacheguard.so" make test
      - name: Test the Docker image
        run: |
          docker build -f packaging/Dockerfile -t cacheguard .
          docker run -d --name cacheguard cacheguard
          timeout 60 sh -c 'until docker exec cacheguard redis-cli -e PING; do sleep 1; done'
          docker exec cacheguard redis-cli -e CACHE.BFADD ours 1
          docker exec cacheguard redis-cli -e BF.ADD theirs 1
          docker exec cacheguard cacheguard status
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist/*.tar.gz*

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz*
        env:
          GH_TOKEN: ${{ github.token }}
