# A board's image, from the station's own code. The key is mounted, never copied.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS inputs
COPY pip-install.sh constraints.txt cellfed-*.whl /kit/
COPY constraints.txt wheelhous[e] /kit/wheelhouse/

FROM ${BASE_IMAGE}
RUN --mount=from=inputs,source=/kit,target=/kit \
    sh /kit/pip-install.sh /kit/wheelhouse /kit/cellfed-*.whl
# torch asks for the user's name, and the user of compose.yml has none.
ENV PATH=/opt/cellfed/bin:$PATH HOME=/tmp USER=cellfed CELLFED_DATA=/kit/data
USER 10001:10001
HEALTHCHECK --interval=10s --start-period=300s CMD find /tmp/healthy -mmin -0.5 | grep -q .
ENTRYPOINT ["cellfed-node", "--health-file=/tmp/healthy"]
