#!/bin/sh
# The README's example: installs the API of examples/shop, and refunds its late orders.
# It uses free ports and a scratch state folder, and leaves nothing behind.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
export STRING_ROOT="$scratch/state" STRING_PORT=0
# The shop is on this machine, where a proxy would not find it.
export no_proxy=127.0.0.1 NO_PROXY=127.0.0.1
mkdir "$scratch/work"
cd "$scratch/work"

mkfifo "$scratch/address"
python "$examples/shop/server.py" --port 0 >"$scratch/address" &
server=$!

clean_up() {
    set +e
    string --daemon stop >/dev/null
    kill "$server" 2>/dev/null
    wait "$server" 2>/dev/null
    cd /
    rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 1' HUP INT PIPE TERM

# The server prints "Serving URL" once it listens.
read -r _ url <"$scratch/address"

run() {
    printf "\$ string '%s'\n" "$1"
    string "$1"
}

run "/install ${url}openapi.yaml"
run '/find shop orders'
run '/py late = [o for o in shop.list_orders(state="delivered") if o["days_late"] > 3]
sum(shop.refund(id=o["id"])["price"] for o in late)'
