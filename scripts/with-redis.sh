#!/usr/bin/env bash
# Runs a command with REDIS_SERVER naming a server of version 7.0 or later, and
# redis-cli on PATH. Gets a server if there is none, and starts nothing.
CALLER_PATH=$PATH
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

usable() { at_least "$(server_version "$1")" 7.0; }

# Takes the first usable server on this machine.
find_server() {
    local name
    for name in redis-server valkey-server; do
        if usable "$name"; then
            REDIS_SERVER=$(command -v "$name")
            return
        fi
    done
    # Debian's redis-tools holds the server itself, which picks its job by the name it is
    # called under. The redis-server package only adds that name, and a service.
    have redis-check-rdb || return
    REDIS_SERVER=$TOOLS/system/redis-server
    mkdir -p "$TOOLS/system"
    ln -sf "$(command -v redis-check-rdb)" "$REDIS_SERVER"
    # The tests look for the client beside the server.
    ln -sf "$(dirname "$(command -v redis-check-rdb)")/redis-cli" "$TOOLS/system"
    usable "$REDIS_SERVER"
}

apt_has_server() {
    have apt-get || return
    apt_refresh
    at_least "$(LC_ALL=C apt-cache policy redis-tools | sed -n 's/.*Candidate: [0-9]*://p')" 7.0
}

get_server() {
    # An older Redis is left alone: upgrading its package would restart it.
    if [[ ! -d $TOOLS/redis-server-8.8 ]] && ! have redis-check-rdb && apt_has_server; then
        apt_install "Redis's programs, without its service" redis-tools
    elif [[ -d $TOOLS/redis-server-8.8 ]] || conda_client >/dev/null; then
        conda_install redis-server=8.8 redis-server
    fi
    find_server || die "cacheguard needs Redis 7.0 or later, or Valkey, and this system offers neither. Either
  - install micromamba or conda, and this command gets Redis from conda-forge into $TOOLS; or
  - install a newer Redis (https://redis.io/downloads), and name it with REDIS_SERVER=path if it is not on PATH."
}

if [[ -n ${REDIS_SERVER:-} ]]; then
    usable "$REDIS_SERVER" || die "REDIS_SERVER=$REDIS_SERVER is not a Redis or Valkey server of version 7.0 or later."
    REDIS_SERVER=$(command -v "$REDIS_SERVER")
    [[ $REDIS_SERVER == /* ]] || REDIS_SERVER=$PWD/$REDIS_SERVER
else
    find_server || get_server
fi

beside=$(dirname "$REDIS_SERVER")
if [[ -x $beside/redis-cli && ! $beside/redis-cli -ef $(command -v redis-cli) ]]; then
    PATH=$beside:$PATH
elif ! have redis-cli && [[ -x $beside/valkey-cli ]]; then
    mkdir -p "$TOOLS/valkey-cli"
    ln -sf "$beside/valkey-cli" "$TOOLS/valkey-cli/redis-cli"
    PATH=$TOOLS/valkey-cli:$PATH
fi
have redis-cli || apt_install redis-cli redis-tools

export REDIS_SERVER CALLER_PATH
exec "$@"
