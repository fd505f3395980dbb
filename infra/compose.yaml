# Prefect, a worker and S3 on one machine. The four variables have no defaults: see docs/cluster.md.
name: retiscreen

# It names no image, so each service gets a tag of its own: two builds of one tag at once can fail.
x-image: &image
  build: {context: .., dockerfile: infra/Dockerfile}
  restart: unless-stopped

services:
  prefect:
    <<: *image
    command: prefect server start --host 0.0.0.0
    environment:
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_API_AUTH_STRING:?set it to user:password}
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/home/retiscreen/.prefect"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:4200/api/health')"]
      start_period: 2m
      interval: 10s

  s3:
    build:
      dockerfile_inline: |
        FROM mambaorg/micromamba:2
        RUN micromamba install --yes --name base --channel conda-forge minio-server && mkdir -p ~/data/retiscreen
    command: minio server /home/mambauser/data
    restart: unless-stopped
    environment:
      MINIO_ROOT_USER: ${S3_USER:?choose one}
      MINIO_ROOT_PASSWORD: ${S3_PASSWORD:?choose one of eight characters or more}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["s3:/home/mambauser/data"]

  worker:
    <<: *image
    command: retiscreen serve
    depends_on:
      prefect: {condition: service_healthy}
      s3: {condition: service_started}
    environment:
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: ${PREFECT_API_AUTH_STRING}
      AWS_ENDPOINT_URL: http://s3:9000
      AWS_ACCESS_KEY_ID: ${S3_USER}
      AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD}
    volumes: ["${WORKSPACE:?set it to the folder of a workspace}:/workspace"]
    shm_size: 8gb
    stop_grace_period: 1m
    # For a GPU profile:
    # gpus: all

volumes:
  prefect:
  s3:
