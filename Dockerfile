FROM python:3.11-slim-bookworm AS build
# Building the wheel fetches the page's chart library with npm.
RUN apt-get update && apt-get install --yes --no-install-recommends npm
WORKDIR /source
COPY . .
RUN python -m venv /opt/twtick && /opt/twtick/bin/pip install --constraint constraints.txt .

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/twtick twtick
COPY --from=build /opt/twtick /opt/twtick
ENV PATH=/opt/twtick/bin:$PATH
ENV PYTHONUNBUFFERED=1
# Only these two folders are written to, so the root can be read-only.
ENV TWTICK_HOME=/var/lib/twtick
ENV SJ_HOME_PATH=/tmp/shioaji
ENV SJ_CONTRACTS_PATH=/tmp/shioaji/contracts
WORKDIR /var/lib/twtick
USER 10001:10001
ENTRYPOINT ["twtick"]
CMD ["--help"]
