"""The stages of dvc.yaml as a Kubeflow pipeline, on the volume and the secret of infra/kubernetes."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer
from kfp import Client, compiler, dsl, kubernetes, local

from components.workspace.gpus import SCORING_STAGES
from components.workspace.pipelines import FUNDUS

NAME = "retiscreen"
WEEKLY = "0 0 2 * * 0"  # Kubeflow's first field is seconds
_USER = 1000  # the image's
_CREDENTIALS = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"]

app = typer.Typer(add_completion=False)
Image = Annotated[str, typer.Option(help="Built from infra/Dockerfile.")]
Gpus = Annotated[int, typer.Option(help="For training. Set train.processes to the same.")]
ScoreOnGpu = Annotated[bool, typer.Option(help="Give one to each stage that scores images, too.")]
Namespace = Annotated[str, typer.Option(help="Your Kubeflow Profile's, which must hold the volume and the secret.")]


def stage(workspace: str, name: str) -> None:
    """DVC skips it if it is current. Kubeflow copies this function's text into the pod, so it must stand alone."""
    import subprocess

    subprocess.run(["dvc", "repro", "--single-item", name], cwd=workspace, check=True)


def checks(workspace: str) -> None:
    """Whether a GPU's pod could train, before the download."""
    from components.workspace.folder import Workspace
    from components.workspace.machine import check_for

    check_for(Workspace.open(workspace), "train")


def build(image: str, gpus: int = 1, score_on_gpu: bool = True) -> Any:
    gpus_of = {"checks": gpus, "train": gpus} | dict.fromkeys(SCORING_STAGES, min(gpus, 1) if score_on_gpu else 0)
    component = partial(dsl.component, base_image=image, install_kfp_package=False)
    run_stage = component(stage)
    names = [stage.name for stage in FUNDUS.stages]
    if gpus:
        names.insert(1, "checks")

    @dsl.pipeline(name=NAME)
    def pipeline(workspace: str = "/workspace") -> None:
        before: list[Any] = []
        for name in names:
            if name == "checks":
                task = component(checks)(workspace=workspace)
            else:
                task = run_stage(workspace=workspace, name=name)
            # Kubeflow's cache would see the same arguments every week, and skip everything.
            task.set_display_name(name).set_caching_options(False)
            before = [task.after(*before)]
            task.set_cpu_request("8").set_memory_request("48Gi" if name == "train" and gpus else "16Gi")
            # Kubeflow's server adds the rest of what the `restricted` pod policy demands.
            kubernetes.set_security_context(task, run_as_user=_USER, run_as_group=_USER, run_as_non_root=True)
            kubernetes.mount_pvc(task, "workspace", "/workspace")
            kubernetes.use_secret_as_env(task, NAME, {key: key for key in _CREDENTIALS})
            if gpus_of.get(name):
                task.set_accelerator_type("nvidia.com/gpu").set_accelerator_limit(gpus_of[name]).set_retry(3)
                kubernetes.add_toleration(task, "nvidia.com/gpu", "Exists", effect="NoSchedule")
            if name in ("checks", "train") and gpus:
                kubernetes.empty_dir_mount(task, "shared-memory", "/dev/shm", "Memory", "16Gi")

    return pipeline


@app.command("compile")
def compile_to(out: Path, image: Image, gpus: Gpus = 1, score_on_gpu: ScoreOnGpu = True) -> None:
    """Write the pipeline as YAML."""
    if out.exists() and not out.read_bytes().startswith(b"# PIPELINE DEFINITION"):
        raise SystemExit(f"{out} is not a compiled pipeline, and was not replaced")
    compiler.Compiler().compile(build(image, gpus, score_on_gpu), str(out))


@app.command()
def here(workspace: Path) -> None:
    """Run it on this machine, under Kubeflow's local runner."""
    with TemporaryDirectory() as scratch:
        local.init(local.SubprocessRunner(use_venv=False), pipeline_root=scratch)
        build(NAME, gpus=0)(workspace=str(workspace.resolve()))


@app.command()
def schedule(
    host: str, image: Image, gpus: Gpus = 1, score_on_gpu: ScoreOnGpu = True, namespace: Namespace = NAME
) -> None:
    """Make a weekly recurring run, one at a time."""
    client = Client(host, namespace=namespace)
    with TemporaryDirectory() as scratch:
        package = Path(scratch, "pipeline.yaml")
        compile_to(package, image, gpus, score_on_gpu)
        client.create_recurring_run(
            client.create_experiment(NAME, namespace=namespace).experiment_id,
            f"{NAME}-weekly",
            cron_expression=WEEKLY,
            max_concurrency=1,
            no_catchup=True,
            pipeline_package_path=str(package),
        )


if __name__ == "__main__":
    app()
