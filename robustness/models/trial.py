"""Loading a model file in another process first, because a damaged one can crash its library.

Run as a script, this file is that process. It imports nothing of ours, so that it starts quickly.
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

BASE_SECONDS = 30.0
SECONDS_PER_BYTE = 1e-6
BASE_MEMORY = 4 << 30
MEMORY_PER_BYTE = 100


def try_apart(library: str, path: Path) -> Any:
    """The fitted object in the file, once a throwaway process has survived using it."""
    from riskmon_core.errors import InputError

    # Every folder that we import from, and one thread for the numerical libraries.
    settings = {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "OMP_NUM_THREADS": "1",
    }
    with TemporaryDirectory() as folder:
        try:
            status = subprocess.run(
                [sys.executable, "-B", os.path.abspath(__file__), library, path.resolve()],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                cwd=folder,
                env=os.environ | settings | {"OPENBLAS_NUM_THREADS": "1"},
                timeout=BASE_SECONDS + SECONDS_PER_BYTE * path.stat().st_size,
            )
        except subprocess.TimeoutExpired:
            problem = "it never finishes loading"
        else:
            if not status.returncode:
                return _load(library, path)
            lines = status.stderr.decode(errors="replace").strip().splitlines() or [""]
            problem = lines[-1][:200] if status.returncode == 1 else "it crashes the library"
    raise InputError(
        f"The model file {path} is damaged, or too new for the installed {library} ({problem}). "
        "Copy it again in binary mode, or save it again from the fitted model."
    )


def _load(library: str, path: Path) -> Any:
    if library == "catboost":
        import catboost

        return catboost.CatBoost().load_model(str(path))
    if library == "xgboost":
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(path.read_bytes()))
    if library == "onnxruntime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    import lightgbm

    # Read as text, since LightGBM's byte offsets do not survive Windows line ends.
    return lightgbm.Booster(model_str=path.read_text(encoding="utf-8-sig"))


def _exercise(library: str, fitted: Any) -> None:
    """Touch every part of the model."""
    import numpy as np

    if library == "catboost":
        fitted.get_leaf_values()
        if not fitted.get_text_feature_indices() and not fitted.get_embedding_feature_indices():
            texts = fitted.get_cat_feature_indices()
            count = len(fitted.feature_names_)
            rows = [["" if at in texts else x for at in range(count)] for x in (-1e30, 0.0, 1e30)]
            fitted.predict(rows, prediction_type="RawFormulaVal", thread_count=1)
            fitted.copy().save_model("model.json", format="json")
    elif library == "xgboost":
        import xgboost

        fitted.save_raw()
        zeros = xgboost.DMatrix(np.zeros((2, fitted.num_features())))
        fitted.predict(zeros, validate_features=False)
    elif library == "onnxruntime":
        # An encoder may refuse these rows. Only a crash counts.
        with suppress(Exception):
            fitted.run(None, {one.name: _any_row(one) for one in fitted.get_inputs()})
    else:
        fitted.model_to_string()
        fitted.predict(np.zeros((2, fitted.num_feature())))


def _any_row(declared: Any) -> Any:
    import numpy as np

    kind = declared.type.removeprefix("tensor(").removesuffix(")")
    shape = [size if isinstance(size, int) else 1 for size in declared.shape]
    return np.zeros(shape, {"float": np.float32, "string": str}.get(kind, kind))


class _WithoutOptionals:
    """The libraries work without these packages, and importing them would take most of the time."""

    def __init__(self, library: str) -> None:
        self._names = ["polars", "pyarrow", "sklearn", *["pandas"] * (library != "catboost")]

    def find_spec(self, name: str, *_: object) -> None:
        if name in self._names:
            raise ModuleNotFoundError(name=name)


def _main(library: str, path: Path) -> None:
    with suppress(ImportError, ValueError):  # Windows has no limits, and a lower one may be set
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        most = BASE_MEMORY + MEMORY_PER_BYTE * path.stat().st_size
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    sys.meta_path.insert(0, _WithoutOptionals(library))
    try:
        _exercise(library, _load(library, path))
    except Exception as error:
        sys.exit(str(error).strip().split("\n")[0] or type(error).__name__)


if __name__ == "__main__":
    _main(sys.argv[1], Path(sys.argv[2]))
