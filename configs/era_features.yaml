version: 1
doc: |
  Computes features for the eras of one signal in the PostgreSQL database of DATABASE_URL, and stores one JSONB row for each.
include: [shared/feature_set.yaml]

params:
  era_level:   {type: string, default: A, choices: [A, B, C, a, b, c], doc: The level of the eras}
  signal_name: {type: string, optional: true, doc: Whose eras to take; needed if there are several}
  stage:       {type: string, optional: true, doc: Their stage; needed if there are several}
  max_eras:    {type: int, optional: true, min: 0, doc: "The most eras to compute, from the earliest"}
  resume:      {type: bool, default: false, doc: Skip the eras that are finished; by default all are computed again}
  batch_size:  {type: int, optional: true, min: 1, doc: "Eras in a transaction; by default GPU_BATCH_SIZE, else 1000"}
  benchmark:   {type: bool, default: false, doc: Print where the time went}
  metrics:     {type: path, optional: true, doc: A JSON file for the counts and times}

  sensor_table:    {type: string, default: sensor_data_merged, doc: The table or view of readings}
  time:            {type: string, default: time, doc: Its column of times}
  era_table:       {type: string, optional: true, doc: "The table or view of eras; by default era_labels_level_a, _b or _c"}
  era_columns:     {type: strings, default: [era_id, signal_name, level, stage, start_time, end_time], doc: Its names for these six columns}
  features_table:  {type: string, default: feature_data, doc: The table to write; created if it is missing}
  feature_columns: {type: strings, default: [era_id, era_level, features, computed_at], doc: Its names for these four columns}

  set: {type: strings, default: greenhouse, doc: "greenhouse, minimal, efficient or comprehensive; or calculators, or names in which * is any text"}

nodes:
  stored:
    op: era_features
    in: {op: feature_set}
    era_level: $era_level
    signal_name: $signal_name
    stage: $stage
    max_eras: $max_eras
    resume: $resume
    batch_size: $batch_size
    benchmark: $benchmark
    sensor_table: $sensor_table
    time: $time
    era_table: $era_table
    era_columns: $era_columns
    features_table: $features_table
    feature_columns: $feature_columns
  metrics_file: {op: write_metrics, in: stored, path: $metrics}
