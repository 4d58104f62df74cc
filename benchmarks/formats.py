"""Models in PMML, ONNX, points tables and MLflow folders, from `formats_exporters`' FOLDER.

python -m benchmarks.formats FOLDER            # our scores beside each format's own engine
python -m benchmarks.formats FOLDER --speed    # KernelSHAP beside the original and `shap`
python -m benchmarks.formats FOLDER --fuzz N   # N damaged files for each of our two readers
python -m benchmarks.formats FOLDER --pack     # rewrites the tests' archive of these files
"""

import argparse
import json
import logging
import random
import re
import tarfile
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import robustness
from benchmarks.explainers_data import LABEL, make_table
from riskmon_core.errors import InputError
from riskmon_core.tables import open_table
from robustness.models import Model, load_model
from robustness.models.frames import read_model_frames

ARCHIVE = Path(__file__).parent.parent / "tests/robustness/formats/exported.tar.xz"
ROWS, BACKGROUND, PEER_SECONDS = 1000, 100, 3.0
ODD_WORDS = (
    *("", " ", "0", "-1", "1e999", "nan", "-inf", "1e-320", "9" * 400, "true", "é\u2212", "%,%"),
    *("[", "[]", "(1, 0]", "[inf, inf]", "1,5", "<", "5+", "'", '"', "&amp;", "missing", "other"),
)


def exported(folder: Path) -> list[Path]:
    return sorted(scores.with_suffix("") for scores in folder.glob("*.json"))


def our_scores(model: Model, rows: pd.DataFrame) -> np.ndarray:
    """A bare matrix is the first four columns."""
    model = model.named_after(list(rows)[:4], list(rows))
    return model.predict(read_model_frames(model, [open_table(rows, "the rows")])[0])


def gap_to_engine(model: Model, path: Path) -> tuple[float, int]:
    """The largest gap, in units of the score where that is above 1, and the rows compared."""
    theirs = np.array(json.loads(Path(f"{path}.json").read_text()), float)
    is_scored = np.isfinite(theirs).all(axis=1)
    ours = our_scores(model, pd.read_csv(path.with_name("rows.csv"))[is_scored])
    gaps = np.abs(ours - theirs[is_scored]) / np.maximum(np.abs(ours), 1)
    return gaps.max(), is_scored.sum()


def compare(folder: Path) -> None:
    print("| Model | Rows compared | Largest gap | KernelSHAP's path |\n|---|--:|--:|---|")
    rows, gaps = pd.read_csv(folder / "rows.csv").query("region != 'abroad'"), []
    for path in exported(folder):
        model = load_model(path)
        gap, count = gap_to_engine(model, path)
        model, last = model.named_after(list(rows)[:4], list(rows)), (None, *model.classes)[-1]
        found = robustness.explain(model, rows[:30], rows[30:60], target_class=last)
        print(f"| {path.name} | {count} | {gap:.0e} | `{found.path}` |")
        gaps.append(gap)
    print(f"\n{len(gaps)} models; the largest gap is {max(gaps):.1e}.")
    if not max(gaps) <= 1e-6:
        raise SystemExit(1)


def time_shap_over_onnxruntime(path: Path, rows: np.ndarray, background: np.ndarray) -> float:
    """Seconds a row. The peer gets the probabilities as a matrix, before the slow ZipMap."""
    from shap import KernelExplainer

    graph = load_model(path).fitted
    compute, name = graph.computing([graph.output]), graph.inputs[0].name
    kernel = KernelExplainer(
        lambda x: compute({name: x.astype(np.float32)})[graph.output][:, -1], background
    )
    start, count = time.process_time(), 0
    while time.process_time() - start < PEER_SECONDS:
        kernel.shap_values(rows[count], l1_reg=False)
        count += 1
    return (time.process_time() - start) / count


def speed(folder: Path) -> None:
    print(
        "| Model, 50 features | Format | Loading, s | ms a row | Multiple of the original's "
        "| Times faster than `shap` | Largest gap in a value |\n|---|---|--:|--:|--:|--:|--:|"
    )
    table = make_table(50, 0).drop(columns=LABEL).astype("float32").astype(float)
    rows, background = table[-ROWS:], table[:BACKGROUND]

    def timed(model: Model) -> tuple[np.ndarray, float]:
        robustness.explain(model, rows[:2], background)  # compiles the kernels
        start = time.process_time()
        values = robustness.explain(model, rows, background).values
        return values, (time.process_time() - start) / ROWS

    for name in ("XGBoost", "LightGBM", "Logistic"):
        path = folder / "large" / name
        theirs, original = timed(load_model(joblib.load(path.with_suffix(".joblib"))))
        peer = time_shap_over_onnxruntime(path.with_suffix(".onnx"), rows.values, background.values)
        for kind in ("PMML", "ONNX"):
            start = time.perf_counter()
            model = load_model(path.with_suffix(f".{kind.lower()}"))
            loading, (ours, each) = time.perf_counter() - start, timed(model)
            print(
                f"| {name} | {kind} | {loading:.1f} | {each * 1000:.2f} | {each / original:.2f} "
                f"| **{peer / each:,.0f}** | {np.abs(ours - theirs).max():.0e} |",
                flush=True,
            )


def damaged(text: str, draw: random.Random) -> str:
    """With a few lines lost, repeated or moved, words swapped or made odd, or the end cut off."""
    for _ in range(draw.choice((1, 1, 2, 4))):
        lines, how = text.splitlines(keepends=True) or [""], draw.random()
        at = draw.randrange(len(lines))
        if how < 0.15:
            line = lines[at] if how < 0.05 else lines.pop(at)
            lines.insert(draw.randrange(len(lines) + 1), line * (how < 0.1))
            text = "".join(lines)
        elif how < 0.16:
            text = text[: draw.randrange(len(text) + 1)]
        else:
            kinds = (r'(?<==")[^"]*', r"(?<=<)\w+(?=[^>]*/>)", r' [\w-]+="[^"]*"', r"(?<=>)[^<\s]+")
            pattern = draw.choice(
                kinds[:1] + kinds if "<PMML" in text else (r"[^,\n]+", r"[\d.]+", ".")
            )
            if words := list(re.finditer(pattern, text)):
                word, odd = draw.choice(words), draw.choice(ODD_WORDS) * (pattern[0] != " ")
                other = odd if draw.random() < 0.5 else draw.choice(words)[0]
                text = text[: word.start()] + other + text[word.end() :]
    return text


def fuzz(paths: list[Path], rows: pd.DataFrame, count: int) -> Iterator[tuple[str, float]]:
    """What became of each damaged file, and the seconds. An unclear refusal is raised."""
    texts = {path: path.read_text() for path in paths}
    with TemporaryDirectory() as scratch:
        for seed in range(count):
            draw = random.Random(seed)
            source = draw.choice(paths)
            (path := Path(scratch, source.name)).write_text(damaged(texts[source], draw))
            start, outcome = time.process_time(), "scored"
            try:
                with np.errstate(all="ignore"):
                    our_scores(load_model(path), rows)
            except InputError as error:
                outcome = "refused"
                if error.__cause__:  # the loader's last resort, for an error that we did not expect
                    raise AssertionError(f"Seed {seed} of {source.name}") from error.__cause__
            yield outcome, time.process_time() - start


def pack(folder: Path) -> None:
    """A skops file is left out, since an older scikit-learn would refuse it."""

    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.mtime, member.uid, member.gid, member.uname, member.gname = 0, 0, 0, "", ""
        return member

    with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
        for path in sorted(folder.glob("*.*"), key=lambda path: path.name[::-1]):
            if not path.name.startswith("sklearn"):
                archive.add(path, path.name, filter=plain)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--fuzz", type=int)
    parser.add_argument("--pack", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    with threadpool_limits(1):
        if not options.fuzz:
            return (speed if options.speed else pack if options.pack else compare)(options.folder)
        rows = pd.read_csv(options.folder / "rows.csv")[1:17]
        for suffix in (".pmml", ".csv"):
            paths = [path for path in exported(options.folder) if path.suffix == suffix]
            paths += ARCHIVE.parent.glob(f"typed*{suffix}")
            outcomes, seconds = zip(*fuzz(paths, rows, options.fuzz), strict=True)
            print(f"{suffix}: {dict(Counter(outcomes))}; the slowest took {max(seconds):.2f} s.")
    return None


if __name__ == "__main__":
    main()
