# Any Debian-like image with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
# PyPI's torch for Linux brings gigabytes of GPU libraries that Roadcast never uses.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PATH=/opt/roadcast/bin:$PATH PIP_NO_CACHE_DIR=1
RUN python3 -m venv /opt/roadcast && pip install torch --index-url "$TORCH_INDEX"
COPY . /source
RUN pip install /source

FROM ${BASE}
COPY --from=build /opt/roadcast /opt/roadcast
ENV PATH=/opt/roadcast/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/var/cache/roadcast \
    ROADCAST_DATA_DIR=/data \
    ROADCAST_HOST=0.0.0.0 \
    ROADCAST_LOG_FORMAT=json
# Group 0 may write too, for platforms that choose the user themselves.
RUN useradd --uid 10001 --gid 0 --no-create-home roadcast \
    && install -d -o 10001 -g 0 -m 775 /data "$NUMBA_CACHE_DIR"
USER 10001
WORKDIR /data
RUN roadcast warm-up && chmod -R g+w "$NUMBA_CACHE_DIR"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=2m CMD ["python", "-c", "import os, http.client as h; \
c = h.HTTPConnection('127.0.0.1', int(os.getenv('ROADCAST_PORT') or 8000)); \
c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["roadcast"]
CMD ["serve"]
