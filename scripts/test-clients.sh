#!/usr/bin/env bash
# Builds a driver for each recipe and runs the scenario. Arguments go to pytest.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/languages.sh
source scripts/languages.sh

use_python
use_node
use_go
use_java

export CACHEGUARD_DRIVERS=$TARGET/clients
mkdir -p "$CACHEGUARD_DRIVERS"
say "Building the drivers."
cargo build --quiet -p cacheguard-recipe-driver
cp -f "$TARGET/debug/cacheguard-recipe-driver" "$CACHEGUARD_DRIVERS/rust-driver"
go -C examples/go build -o "$CACHEGUARD_DRIVERS/go-driver" ../../tests/clients/drivers/driver.go
maven compile dependency:build-classpath -Dmdep.outputFile=target/classpath
printf -- '-cp "%s"\n' "$CACHEGUARD_DRIVERS:$PWD/examples/java/target/classes:$(<examples/java/target/classpath)" \
    >"$CACHEGUARD_DRIVERS/java.args"
javac "@$CACHEGUARD_DRIVERS/java.args" -Xlint:all -Werror -d "$CACHEGUARD_DRIVERS" tests/clients/drivers/Driver.java

pytest --quiet -p no:cacheprovider tests/clients "$@"
