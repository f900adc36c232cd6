import subprocess
import sys
import zipfile
from importlib.metadata import version

from LVEFEstimatorLib.inference.model_card import BUNDLED_MODEL_DIRECTORY
from LVEFEstimatorLib.inference.runtime import open_onnx_session
from LVEFEstimatorLib.utils.pip_constraints import build_pip_constraints


def test_every_bundled_network_opens():
    networks = list(BUNDLED_MODEL_DIRECTORY.glob("*.onnx"))
    assert networks and all(open_onnx_session(path.read_bytes()).get_outputs() for path in networks)


def write_wheel(directory, name, version, *requirements):
    with zipfile.ZipFile(directory / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        lines = [
            "Metadata-Version: 2.1",
            f"Name: {name}",
            f"Version: {version}",
            *(f"Requires-Dist: {requirement}" for requirement in requirements),
        ]
        wheel.writestr(f"{name}-{version}.dist-info/METADATA", "\n".join(lines))
        wheel.writestr(
            f"{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
        )


def test_pip_takes_an_older_wheel_rather_than_compile_or_replace_a_package(tmp_path):
    write_wheel(tmp_path, "decoder", "1.0", "numpy")
    write_wheel(tmp_path, "decoder", "2.0", "numpy<1")
    write_wheel(tmp_path, "numpy", "0.9")
    (tmp_path / "decoder-3.0.tar.gz").write_bytes(b"a source archive, which pip must not even open")
    (tmp_path / "constraints.txt").write_text(build_pip_constraints(["decoder"]))
    command = [sys.executable, "-m", "pip", "install", "--dry-run", "--no-index", "--find-links", tmp_path, "decoder"]
    output = subprocess.check_output([*command, "-c", tmp_path / "constraints.txt"], text=True)
    assert "Would install decoder-1.0" in output.splitlines()


def test_only_a_package_that_is_asked_for_may_change():
    assert f"pillow=={version('pillow')}" in build_pip_constraints([]).splitlines()
    assert "\npillow==" not in build_pip_constraints(["Pillow"])
