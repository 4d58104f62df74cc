"""Run this file to write the synthetic credit portfolio, with its schema, job and model.

The story: card utilisation has risen since the baseline, and the model declines women more often
than men, because it leans on the sector that they work in. Nothing else has changed, and the age
bands are treated alike.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from scipy.special import expit

HERE = Path(__file__).parent
ROWS, TRAINING_ROWS, THRESHOLD, NO_FILE = 2_000, 30_000, 0.3, -999
SECTORS = ["care", "retail", "office", "industry", "transport"]
CATEGORICAL = ["sector", "housing", "purpose"]
WHOLE = ["bureau_score", "late_payments", "months_employed", "open_accounts", "loan_amount", "term"]
FEATURES = [*CATEGORICAL, "utilisation", "debt_to_income", "income", *WHOLE]


def applicants(rng, n, utilisation_shift=0.0):
    female = rng.random(n) < 0.48
    sector = np.where(
        female,
        rng.choice(SECTORS, n, p=[0.36, 0.30, 0.24, 0.07, 0.03]),
        rng.choice(SECTORS, n, p=[0.04, 0.12, 0.28, 0.34, 0.22]),
    )
    health = rng.normal(size=n)
    rows = pd.DataFrame(
        {
            "sex": np.where(female, "female", "male"),
            "age_band": rng.choice(["18-39", "40+"], n, p=[0.45, 0.55]),
            "sector": sector,
            "housing": rng.choice(["own", "rent", "family", None], n, p=[0.4, 0.45, 0.12, 0.03]),
            "purpose": rng.choice(["car", "home", "debts", "other"], n, p=[0.3, 0.2, 0.35, 0.15]),
            "utilisation": expit(rng.normal(-0.6 - 0.3 * health + utilisation_shift)).round(3),
            "debt_to_income": rng.beta(3, 7, n).round(3),
            "income": np.exp(rng.normal(10.7 + 0.15 * health, 0.4)).round(-1),
            "bureau_score": rng.normal(680 + 45 * health, 35).clip(300, 850).astype(int),
            "late_payments": rng.poisson(np.exp(-0.9 - 0.6 * health)),
            "months_employed": rng.gamma(1.6, 45, n).astype(int),
            "open_accounts": 1 + rng.poisson(4, n),
            "loan_amount": (np.exp(rng.normal(9.2, 0.6, n)) // 100 * 100).astype(int),
            "term": rng.choice([24, 36, 48, 60], n, p=[0.2, 0.4, 0.2, 0.2]),
        }
    )
    log_odds = (
        -2.2
        - (rows.bureau_score - 680) / 75
        + 1.4 * (rows.utilisation - 0.4)
        + 3.0 * (rows.debt_to_income - 0.3)
        + 0.35 * rows.late_payments
        - 0.004 * (rows.months_employed - 70)
        + 0.3 * (rows.housing == "rent")
        + 1.5 * rows.sector.isin(["care", "retail"])
        - 0.3
    )
    rows["defaulted"] = (rng.random(n) < expit(log_odds)).astype(int)
    rows.loc[rng.random(n) < 0.04, "income"] = np.nan
    rows.loc[rng.random(n) < 0.03, "bureau_score"] = NO_FILE
    return rows


def model_input(rows):
    return rows[FEATURES].fillna({"housing": "nan"})


def scored(rng, model, first_id, first_day, utilisation_shift):
    rows = applicants(rng, ROWS, utilisation_shift)
    rows.insert(0, "application_id", first_id + np.arange(ROWS))
    rows.insert(1, "decided_on", np.datetime64(first_day) + np.sort(rng.integers(0, 28, ROWS)))
    probability = model.predict_proba(model_input(rows))[:, 1]
    return rows.assign(
        probability=probability.round(4), prediction=(probability >= THRESHOLD).astype(int)
    )


def field(name, kind, role="predictor", data_class=None, **more):
    return {
        "name": name,
        "type": ["null", kind],
        "dataClass": data_class or ("categorical" if kind == "string" else "numerical"),
        "role": role,
        "protectedClass": False,
        "driftCandidate": role in ("predictor", "score", "label"),
        "specialValues": [],
        "scoringOptional": role != "predictor",
    } | more


def schema():
    no_file = {"specialValues": [{"values": [NO_FILE], "purpose": "no credit file"}]}
    kinds = dict.fromkeys(CATEGORICAL, "string") | dict.fromkeys(WHOLE, "int")
    fields = [
        field("application_id", "long", "identifier"),
        field("decided_on", "string", "prediction_date"),
        *(field(n, "string", "non_predictor", protectedClass=True) for n in ("sex", "age_band")),
        *(
            field(name, kinds.get(name, "double"), **(no_file if name == "bureau_score" else {}))
            for name in FEATURES
        ),
        field("defaulted", "int", "label", "categorical", positiveClassLabel=1),
        field("probability", "double", "non_predictor"),
        field("prediction", "int", "score", "categorical"),
    ]
    return {"type": "record", "name": "credit_portfolio", "fields": fields}


def job(model_file):
    digest = hashlib.sha256(model_file.read_bytes()).hexdigest()
    metadata = {
        "name": "Synthetic credit portfolio",
        "modelMethodology": "Gradient boosting",
        "modelRisk": "HIGH",
        "inputSchema": [{"name": "schema.avsc", "schemaDefinition": schema()}],
    }
    asset = {
        "assetType": "EXTERNAL_FILE",
        "assetRole": "WEIGHTS_FILE",
        "filename": model_file.name,
        "contentHash": {"hashType": "SHA-256", "hexString": digest},
    }
    return {
        "jobType": "MODEL_BATCH_TEST_JOB",
        "jobParameters": {
            "probability_column": "probability",
            "decision_threshold": THRESHOLD,
            "favourable_label": 0,
            "expected_auc": 0.8,
        },
        "additionalAssets": [asset],
        "referenceModel": {"storedModel": {"modelMetaData": metadata, "modelAssets": []}},
    }


def main():
    rng = np.random.default_rng(2027)
    training = applicants(rng, TRAINING_ROWS)
    model = CatBoostClassifier(
        iterations=200,
        depth=4,
        learning_rate=0.06,
        random_seed=0,
        thread_count=1,
        cat_features=CATEGORICAL,
        allow_writing_files=False,
        verbose=False,
    ).fit(model_input(training), training.defaulted)
    # These two differ from run to run, and would change the file's hash.
    for key in ("model_guid", "train_finish_time"):
        del model.get_metadata()[key]
    model.save_model(HERE / "model.cbm")
    for name, *story in (
        ("baseline", 100_001, "2026-02-01", 0),
        ("sample", 200_001, "2026-09-01", 0.7),
    ):
        scored(rng, model, *story).to_csv(HERE / f"{name}.csv", index=False, float_format="%.8g")
    for name, document in (("schema.avsc", schema()), ("job.json", job(HERE / "model.cbm"))):
        (HERE / name).write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    main()
