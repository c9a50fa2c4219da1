# From the repository's root: docker build -f deploy/Dockerfile -t streamtfidf:0.2.0 .
FROM python:3.11.14-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml README.md ./
COPY streamtfidf streamtfidf
RUN python -m venv /opt/streamtfidf \
    && /opt/streamtfidf/bin/pip wheel --no-cache-dir --no-deps --wheel-dir dist . \
    && /opt/streamtfidf/bin/pip install --no-cache-dir "$(echo dist/*.whl)[avro]"

FROM python:3.11.14-slim-bookworm
COPY --from=build /opt/streamtfidf /opt/streamtfidf
# The only folder written to. Kernels are compiled at the first start and not here, as they are specific to a CPU model.
RUN install -d -o 10001 -g 10001 /var/cache/streamtfidf
ENV PATH=/opt/streamtfidf/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/streamtfidf \
    STREAMTFIDF_METRICS_HOST=0.0.0.0 \
    STREAMTFIDF_METRICS_PORT=9464
USER 10001:10001
VOLUME /var/cache/streamtfidf
EXPOSE 8080 9464
ENTRYPOINT ["streamtfidf"]
CMD ["run"]
