#!/usr/bin/env bash
# Builds target/dist/cacheguard-VERSION-linux-ARCH.tar.gz and its checksum.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

GLIBC=2.28
arch=$(uname -m)
case $OSTYPE-$arch in
linux-gnu*-x86_64) platform=linux-64 loader=ld-linux-x86-64.so.2 ;;
linux-gnu*-aarch64) platform=linux-aarch64 loader=ld-linux-aarch64.so.1 ;;
*) die "releases are built on Linux with glibc, on x86-64 or arm64." ;;
esac
name=cacheguard-$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml | head -n 1)-linux-$arch
out=$TARGET/dist
stage=$out/$name
cargo_home=${CARGO_HOME:-$HOME/.cargo}

# Linking against an old glibc is what keeps newer symbol versions out.
build() {
    local flags=(
        "-Clink-arg=--sysroot=$sysroot" "-Clink-arg=-B$sysroot/usr/lib64" "-Lnative=$sysroot/usr/lib64"
        "--remap-path-prefix=$cargo_home=cargo" "--remap-path-prefix=$TARGET=target"
    )
    # With --target, the flags spare build scripts, which must run on this machine's glibc.
    # This machine's libgcc_s needs a newer glibc too, but it is the user's that will be loaded.
    CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
        cargo rustc --release --locked -p "$1" --target "$arch-unknown-linux-gnu" \
        -- -Clink-arg=-Wl,--allow-shlib-undefined
}

check_symbols() {
    local newest
    newest=$(readelf --version-info "$1" | grep -o 'GLIBC_[0-9A-Z_.]*' | cut -d _ -f 2- | sort -V | tail -n 1)
    at_least "$GLIBC" "$newest" || die "${1##*/} needs glibc $newest."
    say "The newest symbol version in ${1##*/} is GLIBC_$newest."
}

# conda-forge's Redis runs on the old glibc, so the library can be loaded there for real.
check_running() {
    local server log
    server=$(conda_install redis-server=8.8 redis-server && command -v redis-server)
    local on_old_glibc=(env LD_BIND_NOW=1 timeout 60 "$sysroot/lib64/$loader" --inhibit-cache
        --library-path "$sysroot/lib64:${server%/bin/*}/lib")
    # With nothing to listen on, the server loads its modules and exits.
    log=$(cd "$out" && "${on_old_glibc[@]}" "$server" --port 0 --loadmodule "$stage/$LIBRARY" 2>&1) || true
    [[ $log == *"Module 'cacheguard' loaded"* ]] || die "the library did not load on glibc $GLIBC: $log"
    "${on_old_glibc[@]}" "$stage/cacheguard" --version >/dev/null || die "the tool did not run on glibc $GLIBC."
    say "The library loads in Redis, and the tool runs, on glibc $GLIBC."
}

# The crates linked in ask that their notices travel with the binary.
notices() {
    local crate version
    cargo tree --locked -p cacheguard -p cacheguard-cli --edges normal,no-proc-macro \
        --prefix none --no-dedupe --format '{p} {l}' | grep -v -e '^cacheguard' -e '^$' | sort -u | while read -r crate version licence; do
        printf '\n======== %s %s: %s\n\n' "$crate" "$version" "$licence"
        find "$cargo_home"/registry/src/*/"$crate-${version#v}" -maxdepth 1 -type f \
            \( -iname 'licen[cs]e*' -o -iname 'copying*' \) -exec cat {} +
    done
}

scripts/setup.sh compiler
sysroot_folder=$TOOLS/sysroot_$platform-$GLIBC
sysroot=$sysroot_folder/$arch-conda-linux-gnu/sysroot
[[ -x $sysroot/lib64/$loader ]] || conda_install "sysroot_$platform=$GLIBC" "$loader"
# One by one, so that the tool's features stay out of the crates that the module shares with it.
build cacheguard
build cacheguard-cli

rm -rf "$stage"
mkdir -p "$stage"
install -m 755 "$TARGET/$arch-unknown-linux-gnu/release/"{"$LIBRARY",cacheguard} "$stage"
check_symbols "$stage/$LIBRARY"
check_symbols "$stage/cacheguard"
check_running
mkdir "$stage/packaging"
cp packaging/redis.conf "$stage/packaging"
notices >"$stage/THIRD-PARTY-LICENSES"
tar -c --exclude={node_modules,target,__pycache__,tests,demo,.gitignore} ./*.md LICENSE docs examples monitoring |
    tar -x -C "$stage"

tar -czf "$out/$name.tar.gz" --sort=name --owner=0 --group=0 --numeric-owner -C "$out" "$name"
rm -rf "$stage"
(cd "$out" && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
say "Wrote $out/$name.tar.gz and its .sha256."
