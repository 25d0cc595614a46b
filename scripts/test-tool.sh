#!/usr/bin/env bash
# Tests the tool against Redis, MariaDB and PostgreSQL. Arguments go to cargo test.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

use_postgresql() {
    local folder
    # Debian keeps these programs off the PATH.
    for folder in /usr/lib/postgresql/*/bin; do
        [[ ! -x $folder/initdb ]] || PATH=$folder:$PATH
    done
    have initdb && have postgres && return
    # It refuses to run as root, and the user that it runs as instead cannot see into root's home.
    ((EUID != 0)) || local TOOLS=/var/cache/cacheguard
    # Debian's package would start a service.
    conda_install postgresql initdb
}

scripts/setup.sh mariadb
use_postgresql
have openssl || apt_install "OpenSSL, to make certificates" openssl
cargo test -p cacheguard-cli "$@"
