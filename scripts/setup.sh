#!/usr/bin/env bash
# Gets what is missing of the things named: compiler, words, mariadb.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

have_libclang() {
    [[ -n ${LIBCLANG_PATH:-} || $OSTYPE == darwin* ]] && return
    # Debian ships the compiler's own headers apart from the library, and bindgen needs both.
    if have dpkg; then
        compgen -G '/usr/lib/llvm-*/lib/libclang*.so*' >/dev/null &&
            compgen -G '/usr/lib/llvm-*/lib/clang/*/include/stddef.h' >/dev/null
    else
        have clang || compgen -G '/usr/lib*/libclang.so*' >/dev/null
    fi
}

compiler() {
    local needed found
    needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    have cargo || die "please install Rust $needed or later (https://rustup.rs), then try again."
    found=$(cargo --version | cut -d ' ' -f 2)
    at_least "$found" "$needed" || die "Rust $found is too old: $needed or later is needed (rustup update)."

    if ! have "${CC:-cc}" || { have dpkg && [[ ! -e /usr/include/stdio.h ]]; }; then
        apt_install "a C compiler" gcc libc6-dev
    fi
    have_libclang || apt_install "libclang, which reads Redis's module header" libclang-dev
}

words() {
    [[ -r /usr/share/dict/words ]] || apt_install "a word list (or name your own ids with IDS=file)" wamerican
}

mariadb() {
    have mariadbd && have mariadb-install-db && return
    # The packages conflict, and apt would settle that by removing MySQL.
    ! have mysqld || have mariadbd ||
        die "installing MariaDB would replace this machine's MySQL. Put mariadbd and mariadb-install-db on PATH."
    apt_install "MariaDB's programs, without its service" mariadb-server-core mariadb-client-core
}

for thing; do
    case $thing in
    compiler) compiler ;;
    words) words ;;
    mariadb) mariadb ;;
    *) die "unknown '$thing': choose from compiler, words and mariadb." ;;
    esac
done
