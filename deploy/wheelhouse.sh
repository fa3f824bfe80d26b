#!/bin/sh
# Fill ./wheelhouse, after which `docker compose build` needs no network.
# Run it on a machine like the images: Debian 12, Python 3.11, the same processor.
# Arguments are further requirements for pip, such as a CPU build of torch.
set -eu
cd "$(dirname "$0")/.."

"${PYTHON:-python3}" -m pip download --quiet --dest wheelhouse --only-binary :all: \
    --constraint deploy/board/constraints.txt hatchling ".[station]" "$@"
cd wheelhouse
rm -f nginx_*.deb
apt-get download nginx
