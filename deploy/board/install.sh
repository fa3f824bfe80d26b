#!/bin/sh
# Make this board a cellfed node that starts at boot. Run it from the folder that `cellfed enroll` made:
#   sudo sh pi-1/install.sh [--data PATH] [--wheelhouse DIR]
# Running it again, from a newer folder, replaces the code and the key.
set -eu
kit=$(cd "$(dirname "$0")" && pwd)
wheelhouse=$kit/wheelhouse
data=

refuse() {
    echo "Error: $*" >&2
    exit 2
}

# Not uname: a Raspberry Pi 4 runs a 64-bit kernel under a 32-bit system too.
[ "$(getconf LONG_BIT)" = 64 ] ||
    refuse "This system is 32-bit, and torch has no build for it. Install a 64-bit one, such as Raspberry Pi OS (64-bit)."
while [ $# -gt 0 ]; do
    case $1 in
    --data | --wheelhouse) [ -e "${2:-}" ] || refuse "$1 ${2:-}: there is no such file or folder." ;;
    *) refuse "Unknown option $1. The options are --data PATH and --wheelhouse DIR." ;;
    esac
    if [ "$1" = --data ]; then data=$(realpath "$2"); else wheelhouse=$(realpath "$2"); fi
    shift 2
done
[ -f "$kit/node.key" ] || refuse "$kit holds no node.key. Run this from the folder that 'cellfed enroll NAME' made."
[ "$(id -u)" = 0 ] || refuse "This needs root. Run: sudo sh $0"
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    refuse "This needs Python 3.11 or newer, as in Debian 12 and Raspberry Pi OS Bookworm."
python3 -c 'import ensurepip' 2>/dev/null || refuse "Python's venv is missing. Run: sudo apt install python3-venv"

umask 022
id cellfed >/dev/null 2>&1 || useradd --system --user-group --home-dir /var/lib/cellfed cellfed
[ -z "$data" ] || runuser -u cellfed -- test -r "$data" ||
    refuse "The user cellfed cannot read $data. Move it to /srv, and let all read it."

echo "Installing into /opt/cellfed. This takes some minutes."
sh "$kit/pip-install.sh" "$wheelhouse" --reinstall-package cellfed "$kit"/cellfed-*.whl

install -d -m 755 /etc/cellfed
install -m 644 "$kit/node.toml" "$kit/ca.crt" /etc/cellfed
install -m 600 -o cellfed -g cellfed "$kit/node.key" /etc/cellfed
[ -z "$data" ] || printf 'CELLFED_NODE_DATA="%s"\n' "$data" >/etc/cellfed/environment
install -D -m 644 "$kit/cellfed-node.service" /etc/systemd/system/cellfed-node.service

if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    systemctl enable --quiet cellfed-node
    systemctl restart cellfed-node
    echo "The node runs, and starts at every boot. Follow it with: journalctl -fu cellfed-node"
else
    echo "No systemd runs here. Start the node, as the user cellfed, with: /opt/cellfed/bin/cellfed-node /etc/cellfed"
fi
echo "$kit still holds this node's key. Delete it, here and on the station."
