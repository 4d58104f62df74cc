# Run from the project's root: riskmon experiment --config test_data/experiments/default.yaml
dataset:
  train_file_path: test_data/baseline.csv
  test_file_path: test_data/sample.csv
  target_label: defaulted
  integer_features: [bureau_score, late_payments, months_employed, open_accounts]
  immutable_features: [term]
  special_values:
    bureau_score: [-999]

model:
  architecture: CatBoost
  file_path: test_data/model.cbm
  metadata:
    decision_threshold: 0.3

explainer:
  method: KernelSHAP

perturbations:
  - name: LocalGaussianNoise
    n_perturbations: 10
    params: {lambda: 0.05}
  - name: DirectionalDrift
    n_perturbations: 10
    params: {drift_factor_range: [0.05, 0.15], target_features: [utilisation]}
  - name: TopKFeatures
    n_perturbations: 10
    params: {k: 2, lambda: 0.2}

metrics:
  - name: RelativeInputStability
  - name: RankBiasedOverlap
  - name: SignConsistencyRate
  - name: GlobalConsistencyMetric
  - name: GlobalSufficiencyMetric

experiment:
  name: Default
  type: BaselineExperiment
  sample_size: 50
  sample_group: TP
  random_seed: 42
