#!/usr/bin/env bash
# Runs the formatters, linters and type checkers of the languages named, or of all.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/languages.sh
source scripts/languages.sh

lint_rust() {
    scripts/setup.sh compiler
    { cargo fmt --version && cargo clippy --version; } &>/dev/null ||
        conda_install "rust=$(cargo --version | grep -o '[0-9]*\.[0-9]*' | head -n 1)" cargo-clippy
    cargo fmt --all --check
    cargo fmt --manifest-path tests/fuzz/Cargo.toml --check
    cargo clippy --workspace --all-targets -- -D warnings
    # Clippy links nothing, so naming a libFuzzer that is not there spares compiling it.
    CUSTOM_LIBFUZZER_PATH=/unused/libfuzzer.a \
        cargo clippy --manifest-path tests/fuzz/Cargo.toml --target-dir "$TARGET" --all-targets -- -D warnings
}

lint_layout() {
    use_python
    python3 scripts/layout.py src
}

lint_shell() {
    have shellcheck || apt_install ShellCheck shellcheck
    shellcheck scripts/*.sh .ci/run
}

lint_python() {
    use_python
    ruff format --no-cache --config scripts/ruff.toml --check examples/python tests/clients monitoring scripts
    ruff check --no-cache --config scripts/ruff.toml examples/python tests/clients monitoring scripts
    mypy --strict --cache-dir "$TARGET/mypy" examples/python scripts
}

lint_node() {
    use_node
    examples/node/node_modules/.bin/biome check --error-on-warnings --indent-style=space --line-width=120 \
        examples/node/*.js tests/clients/drivers/*.mjs
    examples/node/node_modules/.bin/tsc --project examples/node
}

lint_go() {
    use_go
    gofmt -d examples/go tests/clients/drivers | diff /dev/null -
    go -C examples/go vet .
    go -C examples/go vet ../../tests/clients/drivers/driver.go
}

lint_java() {
    use_java
    maven compile checkstyle:check
}

lint_packaging() {
    use_node
    have actionlint || conda_install actionlint actionlint
    actionlint .github/workflows/*.yml
    npx --yes dockerfile-utils@0.16.3 lint packaging/Dockerfile
}

lint_lua() {
    have luacheck || apt_install Luacheck lua-check
    luacheck --quiet --std lua51 --read-globals redis -- monitoring/*.lua
}

(($# > 0)) || set -- rust layout shell python node go java lua packaging
for language; do
    have "lint_$language" || die "no linter for '$language'."
    say "Linting $language."
    "lint_$language"
done
