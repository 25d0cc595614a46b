# shellcheck shell=bash
# Shared by the scripts, which source it: paths, messages, and ways to get a tool.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Tools that are not installed system-wide. The folder can be deleted at any time.
TOOLS=${CACHEGUARD_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/cacheguard}

TARGET=${CARGO_TARGET_DIR:-target}
[[ $TARGET == /* ]] || TARGET=$PWD/$TARGET
if [[ $OSTYPE == darwin* ]]; then LIBRARY=libcacheguard.dylib; else LIBRARY=libcacheguard.so; fi
export CACHEGUARD_MODULE=${CACHEGUARD_MODULE:-$TARGET/release/$LIBRARY}

# Debian keeps server programs off an ordinary user's PATH.
PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin:/usr/sbin

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }

# at_least VERSION MINIMUM
at_least() { printf '%s\n' "$2" "$1" | sort -V -C; }

as_root() {
    if ((EUID == 0)); then
        say "$*"
        "$@" >&2
    elif have sudo; then
        say "sudo $*"
        sudo "$@" >&2
    else
        die "this needs root, and there is no sudo. As root, run: $*"
    fi
}

apt_refresh() {
    [[ -z ${apt_is_fresh:-} ]] || return 0
    # One dead third-party source fails the update, but not what we ask for next.
    as_root apt-get -qq update || say "Some package lists could not be updated; carrying on."
    apt_is_fresh=1
}

# apt_install DESCRIPTION PACKAGE...
# Give it only packages that bring no service. needrestart is held back, since on
# Ubuntu it restarts running services, a Redis among them, after an install.
apt_install() {
    local description=$1
    shift
    have apt-get || die "please install $description (on Debian: $*), then try again."
    say "Installing $description."
    apt_refresh
    as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get -qq -o DPkg::Lock::Timeout=120 install --no-install-recommends --no-upgrade --no-remove "$@" ||
        die "could not install $description ($*)."
}

# apt_unpack PACKAGE PROGRAM: puts a package's programs on PATH without installing
# it, which would start its service.
apt_unpack() {
    local folder=$TOOLS/$1
    if [[ ! -x $folder/usr/bin/$2 ]]; then
        have apt-get || die "please put $2 on PATH (on Debian: $1), then try again."
        say "Unpacking the package $1 into $folder."
        apt_refresh
        mkdir -p "$folder"
        (cd "$folder" && apt-get -qq -o APT::Sandbox::User=root download "$1" && dpkg -x ./*.deb . && rm ./*.deb)
    fi
    PATH=$folder/usr/bin:$PATH
}

conda_client() { command -v micromamba || command -v mamba || command -v conda; }

# conda_install SPEC PROGRAM: puts a conda-forge package's programs on PATH.
conda_install() {
    local folder=$TOOLS/${1//[^a-z0-9._-]/-} client
    if [[ ! -x $folder/bin/$2 ]]; then
        client=$(conda_client) ||
            die "$1 comes from conda-forge: please install micromamba (or conda), then try again."
        say "Installing $1 from conda-forge into $folder."
        rm -rf "$folder"
        "$client" create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$1" >&2
    fi
    PATH=$folder/bin:$PATH
}

# Prints the version of a Redis or Valkey server binary, or nothing.
server_version() { { "$1" --version 2>/dev/null || true; } | sed -n 's/.* v=\([0-9.]*\).*/\1/p'; }
