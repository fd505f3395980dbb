# From the checkout's top: docker build --file infra/Dockerfile --tag retiscreen .
# On a GPU: docker run --gpus all --shm-size 8g ...
# PyTorch's Linux wheels bring CUDA with them, so one image serves CPU and GPU nodes.
FROM python:3.12-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
ENV UV_PROJECT_ENVIRONMENT=/opt/retiscreen UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra kubernetes --extra kubeflow --extra oct --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --extra kubernetes --extra kubeflow --extra oct --no-editable

FROM python:3.12-slim
# git pushes a run's record, torch.compile needs a compiler, and tini passes SIGTERM on.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 retiscreen \
    && install --directory --owner 1000 /workspace /home/retiscreen/.prefect \
    && git config --system safe.directory /workspace
COPY --from=build /opt/retiscreen /opt/retiscreen
# GKE mounts the GPU's driver under /usr/local/nvidia.
ENV PATH=/opt/retiscreen/bin:$PATH:/usr/local/nvidia/bin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PREFECT_UI_STATIC_DIRECTORY=/tmp/prefect-ui \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    DO_NOT_TRACK=1 DVC_NO_ANALYTICS=1 HF_HUB_DISABLE_TELEMETRY=1
USER 1000
WORKDIR /workspace
ENTRYPOINT ["tini", "-g", "--"]
CMD ["retiscreen", "--help"]
