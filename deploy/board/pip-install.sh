#!/bin/sh
# pip-install.sh WHEELHOUSE ARGUMENT...
# Install into /opt/cellfed, with a CPU build of torch that runs on this processor.
# If WHEELHOUSE holds wheels, nothing else is used. The images and the installer all go through here.
set -eu
environment=/opt/cellfed
wheelhouse=$1
shift

holds() { [ -n "$(find "$wheelhouse" -name "$1" 2>/dev/null)" ]; }

if holds '*.whl'; then
    export PIP_NO_INDEX=1 PIP_FIND_LINKS="$wheelhouse"
    ! holds 'torchvision-*.whl' || set -- "$@" torchvision
    set -- "$@" --no-index --find-links "$wheelhouse"
else
    set -- "$@" torchvision
    # On x86 the usual build of torch brings 5 GB of CUDA.
    [ "$(uname -m)" != x86_64 ] || set -- "$@" --torch-backend cpu
fi

if [ ! -x "$environment/bin/uv" ]; then
    python3 -m venv "$environment"
    "$environment/bin/python" -m pip install --quiet --no-cache-dir --disable-pip-version-check uv
fi
# Compiled now, because a node may not write here, and would compile torch at every start.
"$environment/bin/uv" pip install --quiet --no-cache --compile-bytecode --python "$environment/bin/python" \
    --constraints "$(dirname "$0")/constraints.txt" "$@"
