#!/usr/bin/env bash
# Installs the module, the tool and a sample configuration under DESTDIR and PREFIX.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

# Not /usr/local: Debian's systemd unit lets Redis run code from /usr/lib only.
if [[ $OSTYPE == darwin* ]]; then prefix=${PREFIX:-/usr/local}; else prefix=${PREFIX:-/usr}; fi
[[ $prefix == /* ]] || die "PREFIX=$prefix must be an absolute path."
module=${prefix%/}/lib/redis/modules/$LIBRARY
tool=${prefix%/}/bin/cacheguard
sample=${prefix%/}/share/cacheguard/redis.conf

# Under sudo, root seldom has Rust, and would leave files of its own in target/.
if [[ -n ${SUDO_USER:-} ]]; then
    [[ -f $CACHEGUARD_MODULE && -f $TARGET/release/cacheguard ]] ||
        die "run 'make install' without sudo: it asks for root when it needs it."
else
    make --no-print-directory build
fi

# `install` replaces a file rather than writing into it, so a running server keeps its copy.
put() {
    local target=${DESTDIR:-}$3 existing
    existing=$(dirname "$target")
    while [[ ! -e $existing ]]; do existing=$(dirname "$existing"); done
    local as=as_root
    [[ ! -w $existing ]] || as="command"
    [[ -d $(dirname "$target") ]] || $as install -d "$(dirname "$target")"
    $as install -m "$1" "$2" "$target"
}

config=$(<packaging/redis.conf)
mkdir -p "$TARGET"
printf '%s\n' "${config//\/usr\/lib\/redis\/modules\/libcacheguard.so/"$module"}" >"$TARGET/redis.conf"
# Redis refuses a module that is not executable.
put 755 "$CACHEGUARD_MODULE" "$module"
put 755 "$TARGET/release/cacheguard" "$tool"
put 644 "$TARGET/redis.conf" "$sample"
say "Installed ${DESTDIR:-}$module and ${DESTDIR:-}$tool."
say "Add this line to redis.conf and restart Redis (more in $sample):"
echo "loadmodule \"$module\""
