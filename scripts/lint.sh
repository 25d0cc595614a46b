#!/usr/bin/env bash
# Runs the formatters, linters and type checkers of the languages named, or of all.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

lint_rust() {
    scripts/setup.sh compiler
    { cargo fmt --version && cargo clippy --version; } &>/dev/null || conda_install rust cargo-clippy
    cargo fmt --all --check
    [[ ! -d tests/fuzz ]] || cargo fmt --manifest-path tests/fuzz/Cargo.toml --check
    cargo clippy --workspace --all-targets -- -D warnings
}

lint_shell() {
    have shellcheck || apt_install ShellCheck shellcheck
    shellcheck scripts/*.sh .ci/run
}

(($# > 0)) || set -- rust shell
for language; do
    have "lint_$language" || die "no linter for '$language'."
    say "Linting $language."
    "lint_$language"
done
