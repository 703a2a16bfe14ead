# Build it from the project's root: docker build -f deploy/Dockerfile .
FROM python:3.13 AS build
COPY pyproject.toml README.md LICENSE /source/
COPY streamkern /source/streamkern
RUN python -m venv /opt/streamkern && /opt/streamkern/bin/pip install --no-cache-dir /source

FROM python:3.13-slim
COPY --from=build /opt/streamkern /opt/streamkern
RUN useradd --uid 10001 streamkern && install -d -o streamkern -m 700 /data /var/cache/streamkern
USER streamkern
ENV PATH=/opt/streamkern/bin:$PATH NUMBA_CACHE_DIR=/var/cache/streamkern
# Compile now, so that a container starts at once.
RUN python -c "import streamkern; streamkern.Smoother().prepare()"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://localhost:8000/healthz')"]
ENTRYPOINT ["streamkern", "serve", "--data", "/data", "--host", "0.0.0.0"]
