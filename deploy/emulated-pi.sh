#!/usr/bin/env bash
# Train on an emulated Raspberry Pi 4 (Cortex-A72) beside a node of this machine: make test-arm64
# Needs Debian 12 on x86-64, root, and the packages debootstrap, qemu-user-static and nginx.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(realpath -m "${1:-build/emulated-pi}")
root=$work/root
mkdir -p "$work"

# Unpacked only: nothing of arm64's runs outside the emulator.
if [[ ! -x $root/usr/bin/python3.11 ]]; then
    # shellcheck disable=SC2016 # $(REPO_URI) is apt's own placeholder
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Identifier: Packages' 'Label: Debian' 'Codename: bookworm' | sed -n 1p)
    debootstrap --arch=arm64 --variant=minbase --download-only --include=python3,libstdc++6 \
        bookworm "$work/debian" "$mirror" >"$work/debootstrap.log"
    for package in "$work"/debian/var/cache/apt/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
fi

rm -rf "${work:?}"/{home,runs,pi-1,pi-2}
export CELLFED_HOME=$work/home
read -r port control_port < <(python -c 'from cellfed_server.local.processes import free_port as f; print(f(), f())')
for name in pi-1 pi-2; do cellfed enroll "$name" --out "$work" --address "127.0.0.1:$port"; done

# What the installer would choose on a board, with the code that enroll packed.
uv pip install --quiet --target "$work/packages" --python-platform aarch64-manylinux_2_28 --python-version 3.11 \
    --only-binary :all: --compile-bytecode --constraints deploy/board/constraints.txt --reinstall-package cellfed \
    "$work"/pi-1/cellfed-*.whl torchvision

children=()
trap 'kill "${children[@]}"; wait' EXIT
cellfed station --runs "$work/runs" --host 127.0.0.1 --port "$port" --control-port "$control_port" \
    --set learning.rounds=5 --set learning.samples_per_device=50 --set radio.scheme=ideal \
    --set fleet.population=nodes --set fleet.devices=2 &
children+=($!)
PYTHONHOME=$root/usr PYTHONPATH=$work/packages qemu-aarch64-static -cpu cortex-a72 -L "$root" \
    "$root/usr/bin/python3.11" -m cellfed_client.node_cli "$work/pi-1" &
children+=($!)
cellfed-node "$work/pi-2" &
children+=($!)

until grep -qs '"status": "finished"' "$work"/runs/*/summary.json; do
    for child in "${children[@]}"; do kill -0 "$child"; done
    sleep 1
done
python - "$work"/runs/*/ <<'PYTHON'
import json, sys
from pathlib import Path

summary, fleet = (json.loads(Path(sys.argv[1], name).read_text()) for name in ("summary.json", "fleet.json"))
for node in fleet["nodes"]:
    print(f"{node['name']}: {node['architecture']}, {node['compute_seconds']:.2f} s a gradient")
assert {node["architecture"] for node in fleet["nodes"]} == {"aarch64", "x86_64"}
assert (summary["delivered"], summary["failed"]) == (10, 0)
print("Both nodes delivered in all 5 rounds.")
PYTHON
