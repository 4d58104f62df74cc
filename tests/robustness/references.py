"""Random tables and models, and the libraries' own explanations of them.

Nothing here uses our code: the models get frames as a user would pass them.
"""

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV

UNSEEN = "zz unseen"
# scikit-learn has temperature scaling from 1.8 on.
CALIBRATIONS = [
    method
    for method in ("sigmoid", "isotonic", "temperature")
    if method in CalibratedClassifierCV.__doc__
]


def random_table(seed, numerical=4, categorical=0, rows=300, missing=0.0):
    """Features with ties and interactions, and a noisy score that depends on all of them."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, numerical))).add_prefix("x")
    table.iloc[:, ::2] = table.iloc[:, ::2].round(1)
    score = table.to_numpy() @ random.normal(size=numerical) + random.normal(size=rows) / 2
    for at in range(categorical):
        count = (2, 5, 12, 3)[at % 4]
        codes = random.integers(count, size=rows)
        sign = np.sign(table.x0.to_numpy()) if numerical and at % 2 else 1
        score += 1.5 * random.normal(size=count)[codes] * sign
        table[f"c{at}"] = pd.Categorical([f"level {code}" for code in codes])
    holes = random.random(table.shape) < missing
    score += holes[:, 0]
    return table.mask(holes)[random.permutation(table.columns)], score


def classes_of(score, count=2):
    return np.searchsorted(np.quantile(score, np.arange(1, count) / count), score)


def with_unseen_levels(rows):
    rows = rows.copy()
    for name in rows.select_dtypes("category"):
        rows[name] = rows[name].cat.add_categories(UNSEEN)
        rows.iloc[0, rows.columns.get_loc(name)] = UNSEEN
    return rows


def for_catboost(frame):
    texts = frame.select_dtypes("category")
    return frame.assign(
        **{name: frame[name].astype(object).mask(texts[name].isna(), "nan") for name in texts}
    )


def fit_catboost(table, labels, regression=False, **settings):
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostRegressor if regression else CatBoostClassifier
    defaults = {"iterations": 15, "depth": 4, "learning_rate": 0.3, "verbose": 0, "thread_count": 1}
    categories = list(table.select_dtypes("category"))
    model = kind(**defaults | settings, cat_features=categories, allow_writing_files=False)
    return model.fit(for_catboost(table), labels)


class Coding:
    """Codes follow the background's sorted levels, then missing, then unseen ones."""

    def __init__(self, background, rows):
        self.columns = list(background)
        self.levels = {}
        for name in background.select_dtypes(exclude="number"):
            seen = sorted(set(background[name].dropna()))
            self.levels[name] = [*seen, None, *sorted(set(rows[name].dropna()) - set(seen))]

    def encode(self, frame):
        codes = {
            name: [levels.index(None if pd.isna(cell) else cell) for cell in frame[name]]
            for name, levels in self.levels.items()
        }
        return frame.assign(**codes)[self.columns].to_numpy(dtype=float)

    def decode(self, matrix):
        frame = pd.DataFrame(matrix, columns=self.columns)
        for name, levels in self.levels.items():
            frame[name] = pd.Categorical(levels).take(frame[name].to_numpy(dtype=int))
        return frame


def shap_values(predict, rows, background, seed=0, n_samples="auto"):
    """`predict` takes a frame and gives the explained number. Returns values and base value."""
    from shap import KernelExplainer

    coding = Coding(background, rows)
    explainer = KernelExplainer(lambda m: predict(coding.decode(m)), coding.encode(background))
    values = []
    for row in coding.encode(rows):
        np.random.seed(seed)
        values.append(explainer.shap_values(row, l1_reg=False, nsamples=n_samples))
    return np.array(values), explainer.expected_value


def lime_values(predict, rows, background, seed=0, num_samples=5000, categorical=(), **settings):
    """Each row's weights, intercept and R², with a bin of one value sampled as that value."""
    from lime.discretize import QuartileDiscretizer
    from lime.lime_tabular import LimeTabularExplainer

    class Mended(QuartileDiscretizer):
        def get_undiscretize_values(self, feature, values):
            drawn = super().get_undiscretize_values(feature, values)
            low, high = np.array(self.mins[feature])[values], np.array(self.maxs[feature])[values]
            return np.where(low == high, low, drawn)

    coding = Coding(background, rows)
    training = coding.encode(background)
    positions = [at for at, name in enumerate(background) if name in (*coding.levels, *categorical)]
    found = []
    for row in coding.encode(rows):
        random = np.random.RandomState(seed)
        explanation = LimeTabularExplainer(
            training,
            mode="regression",
            categorical_features=positions,
            discretizer=Mended(training, positions, coding.columns, random_state=random),
            random_state=random,
            **settings,
        ).explain_instance(
            row, lambda m: predict(coding.decode(m)), num_features=len(row), num_samples=num_samples
        )
        weights = [weight for _, weight in sorted(explanation.local_exp[1])]
        found.append((weights, explanation.intercept[1], explanation.score))
    return tuple(map(np.array, zip(*found, strict=True)))


def assert_close(ours, theirs, tolerance=1e-6):
    assert np.abs(theirs).max() > 100 * tolerance, "the comparison would be empty"
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)
