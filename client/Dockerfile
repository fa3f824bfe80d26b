# A device. Build it from the project's root. With wheels in ./wheelhouse the build needs no network.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS inputs
COPY deploy/board/pip-install.sh deploy/board/constraints.txt pyproject.toml /inputs/
# COPY needs one source that exists.
COPY LICENSE wheelhous[e] /inputs/wheelhouse/

# Up to the blank line this is server/Dockerfile's text, so that the two images share torch.
FROM ${BASE_IMAGE}
RUN --mount=from=inputs,source=/inputs,target=/inputs \
    sh /inputs/pip-install.sh /inputs/wheelhouse -r /inputs/pyproject.toml
RUN useradd --uid 10001 --user-group --home-dir /tmp cellfed \
    && install -d -o cellfed -g cellfed /data /walk-in/keys /walk-in/trust
ENV PATH=/opt/cellfed/bin:$PATH CELLFED_DATA=/data

RUN --mount=from=inputs,source=/inputs,target=/inputs --mount=target=/source \
    sh /inputs/pip-install.sh /inputs/wheelhouse /source
USER 10001:10001
HEALTHCHECK --interval=5s --start-period=300s CMD find /tmp/healthy -mmin -0.5 | grep -q .
ENTRYPOINT ["cellfed-node", "--health-file=/tmp/healthy"]
