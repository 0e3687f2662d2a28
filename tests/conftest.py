import gc
import os
import shutil
from pathlib import Path

import pytest

# Before JAX starts: four simulated devices, and no reduced-precision products on a GPU.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Tracing is much of the tests' time, and both of these slow it down.
os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")
gc.set_threshold(100_000)

# With a core a worker, XLA's idle threads do not spin on the other worker's core.
if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_getaffinity"):
    workers = int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    if cores := sorted(os.sched_getaffinity(0))[int(worker.removeprefix("gw")) :: workers]:
        os.sched_setaffinity(0, cores)

SHARED = Path(os.environ.get("JAXSAL_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Each worker has its own, and shares it with the commands that it starts."""
    import jax

    cache = tmp_path_factory.mktemp("cache")
    os.environ["JAXSAL_CACHE"] = str(cache)
    compiled = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache / "compiled"))
    jax.config.update("jax_compilation_cache_dir", compiled)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


@pytest.fixture(scope="session", autouse=True)
def _commands_lack_pytorch(tmp_path_factory):
    """As in a plain install. tensorboardX would take seconds to import it, in every process."""
    (folder := tmp_path_factory.mktemp("path")).joinpath("torch.py").write_text("raise ImportError")
    os.environ["PYTHONPATH"] = os.pathsep.join(
        [str(folder), *filter(None, [os.getenv("PYTHONPATH")])]
    )


@pytest.fixture(scope="module")
def quick_compiles():
    """For tiny networks, which take far longer to optimise than to run."""
    import jax

    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
    jax.clear_caches()


@pytest.fixture(scope="session")
def shared():
    """Real data and the original programs' outputs, which are not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("needs the development data")
    return SHARED


@pytest.fixture(scope="session")
def hub():
    from jaxsal import InputError
    from jaxsal.trunks.hub import MOBILENET, weights_file

    try:
        weights_file(MOBILENET)
    except InputError:
        if os.environ.get("CI"):
            raise
        pytest.skip("needs Hugging Face")


@pytest.fixture(scope="session")
def imagenet_trunk(hub):
    from flax import nnx

    from jaxsal import checkpoints, models

    trunk = nnx.eval_shape(lambda: models.SwinEncoder(rngs=nnx.Rngs(0)))
    checkpoints.load_imagenet_trunk(trunk)
    return trunk


@pytest.fixture
def browser():
    """Open a file in Chromium. The page may fetch nothing, and may raise no error or dialog."""
    from playwright.sync_api import sync_playwright

    faults = []

    def visit(path):
        program = shutil.which("chromium") or shutil.which("google-chrome")
        if not program:
            pytest.skip("needs Chromium")
        flags = ["--enable-unsafe-swiftshader"]
        chromium = playwright.chromium.launch(executable_path=program, args=flags)
        page = chromium.new_page(viewport={"width": 400, "height": 300}, offline=True)
        for event in ("pageerror", "dialog", "requestfailed"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto(path.as_uri())
        return page

    with sync_playwright() as playwright:
        yield visit
    assert not faults


@pytest.fixture
def cli(capsys):
    """Run a command; with `fails`, check that it is refused in one line holding that text."""
    from jaxsal.cli import main

    def run(*words, fails=None):
        capsys.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        if fails is None:
            assert status == 0, err
        else:
            assert status != 0
            assert len(err.splitlines()) == 1 and fails in err, err
        return out

    return run
