#!/bin/sh
# Installs a bundled app in a scratch state folder, and runs it on this repository.
set -eu
STRING_ROOT=$(mktemp -d)
export STRING_ROOT
trap 'string --daemon stop >/dev/null; rm -rf "$STRING_ROOT"' EXIT

run() {
    printf "\n\$ string %s '%s'\n" "$1" "$2"
    string "$1" "$2"
}

run main '/install survey'
run main '/find largest files'
run app:survey '/open'
run app:survey '/act.kinds src'
run app:survey '/act.largest src -n 3'
run main '/open README.md#limits'
