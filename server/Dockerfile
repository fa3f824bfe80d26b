# The base station. Build it from the project's root. With wheels in ./wheelhouse the build needs no network.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS inputs
COPY deploy/board/pip-install.sh deploy/board/constraints.txt pyproject.toml /inputs/
# COPY needs one source that exists.
COPY LICENSE wheelhous[e] /inputs/wheelhouse/

# Only Debian's nginx program is wanted, not its service. Python's own libraries are all that it links to.
FROM inputs AS nginx
WORKDIR /inputs/wheelhouse
RUN { ls nginx_*.deb || { apt-get update && apt-get download nginx; }; } \
    && dpkg-deb --extract nginx_*.deb /nginx && /nginx/usr/sbin/nginx -v

# Up to the blank line this is client/Dockerfile's text, so that the two images share torch.
FROM ${BASE_IMAGE}
RUN --mount=from=inputs,source=/inputs,target=/inputs \
    sh /inputs/pip-install.sh /inputs/wheelhouse -r /inputs/pyproject.toml
RUN useradd --uid 10001 --user-group --home-dir /tmp cellfed \
    && install -d -o cellfed -g cellfed /data /walk-in/keys /walk-in/trust
ENV PATH=/opt/cellfed/bin:$PATH CELLFED_DATA=/data

COPY --from=nginx /nginx/usr/sbin/nginx /usr/sbin/
RUN install -d -o cellfed -g cellfed -m 700 /state && install -d -o cellfed -g cellfed /runs
RUN --mount=from=inputs,source=/inputs,target=/inputs --mount=target=/source \
    sh /inputs/pip-install.sh /inputs/wheelhouse "/source[station]"
ENV CELLFED_HOME=/state CELLFED_KITS=/state/kits CELLFED_RUNS=/runs
USER 10001:10001
EXPOSE 9092
HEALTHCHECK --interval=5s --start-period=300s CMD find /tmp/healthy -mmin -0.5 | grep -q .
CMD ["cellfed", "station", "--health-file=/tmp/healthy"]
