"""The studies' data as the monitor takes it."""

from tests.robustness.studies import FEATURES, TEST, TRAINING, catboost_model


def schema(label="label", features=FEATURES, protected=("sex",), **label_keys):
    fields = [
        {"name": name, "specialValues": [-999] if name == "bureau" else []} for name in features
    ]
    fields += [{"name": "sex", "role": "non_predictor"}]
    fields += [{"name": label, "role": "label", **label_keys}, {"name": "score", "role": "score"}]
    return {"fields": [field | {"protectedClass": field["name"] in protected} for field in fields]}


def monitor_inputs():
    scores = catboost_model().predict_proba(TEST[FEATURES])[:, 1]
    return TRAINING, TEST.assign(score=scores.round(3)), schema()
