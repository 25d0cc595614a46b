# shellcheck shell=bash
# Gets the toolchains and libraries that the recipes need. Source it after lib.sh.

use_python() {
    local env=$TOOLS/python
    if ! cmp -s <(cat {examples/python,tests/clients}/requirements.txt) "$env/installed"; then
        have python3 || apt_install Python python3
        at_least "$(python3 --version | cut -d ' ' -f 2)" 3.10 || conda_install python=3.12 python3
        python3 -c 'import ensurepip' 2>/dev/null || apt_install "Python's venv module" python3-venv
        say "Installing Python packages into $env."
        python3 -m venv --clear "$env"
        "$env/bin/pip" install --quiet --disable-pip-version-check -r tests/clients/requirements.txt
        cat {examples/python,tests/clients}/requirements.txt >"$env/installed"
    fi
    PATH=$env/bin:$PATH
    export PYTHONPATH=$PWD/examples/python:$PWD/tests/clients PYTHONDONTWRITEBYTECODE=1
}

use_node() {
    { have npm && at_least "$(node --version | tr -d v)" 20; } || conda_install nodejs=22 npm
    [[ examples/node/node_modules/.package-lock.json -nt examples/node/package-lock.json ]] ||
        npm ci --prefix examples/node --silent
}

use_go() {
    { have go && at_least "$(go env GOVERSION | tr -d go)" "$(sed -n 's/^go //p' examples/go/go.mod)"; } ||
        conda_install go-nocgo go
    export CGO_ENABLED=0
}

use_java() {
    have javac || apt_install "a JDK" default-jdk-headless
    at_least "$(javac -version 2>&1 | sed -n 's/^javac //p')" 17 || conda_install openjdk=17 javac
    have mvn || apt_install Maven maven
}

# --quiet would hide the warnings that fail the build.
maven() { mvn --batch-mode --no-transfer-progress --file examples/java/pom.xml "$@" | sed '/\[INFO\]/d'; }
