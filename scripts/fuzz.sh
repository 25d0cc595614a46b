#!/usr/bin/env bash
# Runs each of TARGETS (default: all) for FUZZ_SECONDS.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

scripts/setup.sh compiler
have c++ || apt_install "a C++ compiler, for libFuzzer" g++
if ! have cargo-fuzz; then
    PATH=$TOOLS/cargo-fuzz/bin:$PATH
    have cargo-fuzz || {
        say "Building cargo-fuzz into $TOOLS/cargo-fuzz."
        cargo install --locked --root "$TOOLS/cargo-fuzz" cargo-fuzz
    }
fi

# The sanitizer's flags are unstable. This lets the stable compiler take them, so the
# code is fuzzed as it ships and no second toolchain is needed.
export RUSTC_BOOTSTRAP=1
for target in ${TARGETS:-$(cargo fuzz list --fuzz-dir tests/fuzz)}; do
    say "Fuzzing $target for ${FUZZ_SECONDS:=600} s."
    cargo fuzz run --fuzz-dir tests/fuzz "$target" -- -max_total_time="$FUZZ_SECONDS"
done
