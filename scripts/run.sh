#!/usr/bin/env bash
# Starts a throw-away server with the module, in the foreground. Arguments go to the
# server. Run it through with-redis.sh.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

# Asks the system, so that whatever listens there is not even connected to.
taken() {
    if [[ -r /proc/net/tcp ]]; then
        grep -Eqs "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") [0-9A-F:]+ 0A " /proc/net/tcp /proc/net/tcp6
    else
        lsof -nP -iTCP:"$1" -sTCP:LISTEN >/dev/null 2>&1
    fi
}

port=${PORT:-6379}
if [[ ! $port =~ ^[1-9][0-9]{0,4}$ ]] || ((port > 65535)); then
    die "PORT=$port is not a port: give a number from 1 to 65535."
fi
if taken "$port"; then
    [[ -z ${PORT:-} ]] || die "port $port is in use: choose another, or leave PORT out to take a free one."
    while taken "$port"; do port=$((port + 1)); done
    say "Port 6379 is in use, and whatever runs there is left alone. Mind the -p below."
fi

client=redis-cli
PATH=${CALLER_PATH:-$PATH} have redis-cli || client=$(printf %q "$(command -v redis-cli)")

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
say "Starting server $(server_version "$REDIS_SERVER") with cacheguard on 127.0.0.1:$port. Nothing is saved; Ctrl-C stops it."
say "In another terminal: $client -p $port"
"$REDIS_SERVER" --bind 127.0.0.1 --port "$port" --dir "$folder" --save '' --loglevel warning \
    --loadmodule "$CACHEGUARD_MODULE" "$@" &
server=$!
trap 'kill "$server" 2>/dev/null; wait "$server"; exit' INT TERM HUP
wait "$server"
