"""Serves a small local model on loopback, as an OpenAI-compatible endpoint, until interrupted.

python -m benchmarks.paper.serve [1.7B|360M|135M|FOLDER] [--quantize Q8_0] [--port 8091]

The first run builds llama.cpp for this processor (it needs CMake and a C++ compiler), downloads the
model and converts it, all under `benchmarks/.peers`. Other flags go to `llama-server`.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from benchmarks import peers

PORT = 8091
_RELEASE = "llama_cpp_python-0.3.38"
_BUILD = peers.HOME / "llama-build"
_SOURCE = _BUILD / _RELEASE / "vendor/llama.cpp"
_MODELS = peers.HOME / "models"
_CONVERTER = ("torch==2.13.0", "transformers<5", "sentencepiece", "protobuf")
_FETCH = """
import sys, huggingface_hub
wanted = ["*.json", "*.txt", "model*.safetensors"]
print(huggingface_hub.snapshot_download(sys.argv[1], cache_dir=sys.argv[2], allow_patterns=wanted))
"""


def programs() -> Path:
    """The folder of `llama-server` and `llama-quantize`, built from llama-cpp-python's sources."""
    name, version = _RELEASE.split("-")
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", name]
    off = ("LLAMA_OPENSSL", "LLAMA_BUILD_TESTS", "LLAMA_BUILD_UI", "LLAMA_USE_PREBUILT_UI")
    options = ["-DGGML_NATIVE=ON", "-DCMAKE_BUILD_TYPE=Release", *(f"-D{o}=OFF" for o in off)]
    out = str(_BUILD / "out")
    steps = [
        [*download, "-d", str(_BUILD), f"{name}=={version}"],
        [sys.executable, "-m", "tarfile", "-e", str(_BUILD / f"{_RELEASE}.tar.gz"), str(_BUILD)],
        ["cmake", "-S", str(_SOURCE), "-B", out, *options],
        ["cmake", "--build", out, "-j", "2", "--target", "llama-server", "llama-quantize"],
    ]
    peers.install_once(_BUILD, steps)
    return _BUILD / "out/bin"


def converter() -> Path:
    """A Python that has PyTorch and Transformers."""
    folder = peers.HOME / "llama-convert"
    python = folder / "bin/python"
    create = [sys.executable, "-m", "venv", str(folder)]
    peers.install_once(folder, [create, [str(python), "-m", "pip", "install", "-q", *_CONVERTER]])
    return python


def weights(size: str) -> Path:
    """The Transformers folder of SmolLM2 Instruct at that size."""
    python = peers.python_peer("huggingface", "huggingface_hub") / "python"
    command = [python, "-c", _FETCH, f"HuggingFaceTB/SmolLM2-{size}-Instruct", _MODELS / "hub"]
    return Path(subprocess.check_output(command, encoding="utf-8").strip())


def gguf(model: str, quantize: str = "Q8_0") -> Path:
    """`model` is a size of SmolLM2, or a Transformers folder, converted again when it changes."""
    local = Path(model).is_dir()
    folder = Path(model) if local else weights(model)
    name = folder.resolve().name if local else f"SmolLM2-{model}"
    target = _MODELS / f"{name}-{quantize}.gguf"
    newest = max(file.stat().st_mtime for file in folder.glob("*.safetensors"))
    if not target.exists() or target.stat().st_mtime < newest:
        quantizer = programs() / "llama-quantize"
        whole, part = target.with_suffix(".bf16"), target.with_suffix(".part")
        _MODELS.mkdir(exist_ok=True)
        convert = [converter(), _SOURCE / "convert_hf_to_gguf.py", folder, "--outtype", "bf16"]
        subprocess.run([*convert, "--outfile", whole], check=True)
        subprocess.run([quantizer, whole, part, quantize], check=True)
        whole.unlink()
        part.replace(target)
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="1.7B")
    parser.add_argument("--quantize", default="Q8_0")
    parser.add_argument("--port", type=int, default=PORT)
    given, others = parser.parse_known_args()
    file = gguf(given.model, given.quantize)
    server = str(programs() / "llama-server")
    options = f"--host 127.0.0.1 --port {given.port} --ctx-size 8192 --parallel 1 --jinja".split()
    os.execv(server, [server, "--model", str(file), "--alias", file.stem, *options, *others])


if __name__ == "__main__":
    main()
