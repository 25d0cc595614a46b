#!/usr/bin/env bash
# Runs the integration tests with one build of the module on each of SERVERS.
# Arguments go to cargo test.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

read -ra servers <<<"${SERVERS:-7.0 7.2 7.4 8.8 valkey-9}"
for server in "${servers[@]}"; do
    [[ $server =~ ^([0-9]+\.[0-9]+|valkey-[0-9.]+)$ ]] ||
        die "SERVERS has '$server': name Redis versions such as 7.4, or Valkey's such as valkey-9."
done

# Prints the path of the server: the system's if it has that version, else conda-forge's.
locate() {
    local program=redis-server version=${1#valkey-} system
    [[ $1 != valkey-* ]] || program=valkey-server
    system=$(scripts/with-redis.sh printenv REDIS_SERVER) || return
    if [[ $program == redis-server && $(server_version "$system") == "$version".* ]]; then
        echo "$system"
    else
        conda_install "$program=$version" "$program"
        [[ $(server_version $program) == "$version".* ]] && command -v $program
    fi
}

failed=()
for server in "${servers[@]}"; do
    binary=$(locate "$server") || die "could not get server $server."
    say "Testing on $("$binary" --version)"
    REDIS_SERVER=$binary scripts/with-redis.sh cargo test --no-fail-fast \
        -p cacheguard -p cacheguard-harness -p cacheguard-recipe -p cacheguard-soak --test '*' "$@" || failed+=("$server")
done
((${#failed[@]} == 0)) || die "tests failed on: ${failed[*]}"
say "Passed on: ${servers[*]}"
