# For x86 and 64-bit Arm: docker build -f deploy/docker/Dockerfile -t edgereid .
FROM python:3.12-slim-bookworm
ARG EXTRAS=view,fleet
RUN --mount=target=/source /source/deploy/install.sh --extras "$EXTRAS" \
    && useradd --uid 1000 --groups video --create-home robot
USER 1000
WORKDIR /home/robot
ENTRYPOINT ["/opt/edgereid/bin/edgereid"]
