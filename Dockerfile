FROM python:3.11-slim-bookworm AS build
# For a comma-separated list of extras: --build-arg EXTRAS=mri
ARG EXTRAS=""
WORKDIR /source
COPY . .
RUN python -m venv /opt/forebreath \
    && /opt/forebreath/bin/pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/forebreath /opt/forebreath
WORKDIR /app
COPY examples examples
# A new volume takes the owner and mode of the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home forebreath \
    && install -d -o forebreath -g forebreath -m 700 cache recordings keys keys/service keys/simulator keys/robot
ENV PATH=/opt/forebreath/bin:$PATH PYTHONUNBUFFERED=1 XDG_CACHE_HOME=/app/cache NUMBA_CACHE_DIR=/app/cache/numba
USER 10001:10001
CMD ["forebreath", "--help"]
