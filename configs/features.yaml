version: 1
doc: |
  Computes tsfresh's features, or a greenhouse's, for each series, window or era of a table.
  With no data it describes each day of a made-up greenhouse.
include: [shared/feature_set.yaml, shared/reading.yaml]

params:
  data:  {type: path, optional: true, doc: "The table, with a row for each series and time; or a .npy with a row for each series"}
  query: {type: string, optional: true, needs: data, doc: "SQL whose result is used in place of the table, which it calls data"}
  id:    {type: strings, optional: true, needs: data, doc: The columns that tell series apart}
  time:  {type: strings, optional: true, needs: data, doc: "The column of times, or two: a date and a time of day; by default rows count in their own order"}
  out:   {type: path, default: features.csv, doc: "Where to write the features, in the format that this name shows"}

  layout:   {type: string, optional: true, needs: data, choices: [auto, long, rows], doc: "Whether a row is one time or a whole series; by default only a .npy has whole series"}
  channels: {type: int, optional: true, needs: data, min: 1, doc: "The sensors in such a row, as in an array of series x channels x points"}

  window:    {type: string, optional: true, needs: data, doc: "Cut each series into windows this long, such as 1h, 1d or 1month"}
  stride:    {type: string, optional: true, needs: window, doc: From one window's start to the next; by default the window}
  eras:      {type: path, optional: true, needs: data, doc: "A table of eras to cut the rows into, in place of id"}
  era_id:    {type: strings, optional: true, needs: eras, doc: "Its columns that name an era; by default era_id, id or era"}
  era_start: {type: string, optional: true, needs: eras, doc: Its column of starts; by default start_time or start}
  era_end:   {type: string, optional: true, needs: eras, doc: "Its column of ends, where empty is the end of the data; by default end_time or end"}

nodes:
  table:  {op: read_table, path: $data, query: $query, allow_infinity: true}
  # The data's titles and units do not stand above the eras too.
  bounds: {op: read_table, path: $eras, header_line: null, header_rows: null}
  chosen: {op: feature_set}
  features:
    op: extract_features
    in: {table: table, set: chosen, eras: bounds}
    id: $id
    time: $time
    layout: $layout
    channels: $channels
    window: $window
    stride: $stride
    era_id: $era_id
    era_start: $era_start
    era_end: $era_end
    else: {op: extract_features, in: [{op: example_sensors}, chosen], time: time, window: 1d}
  saved: {op: write_table, in: features, path: $out, nan: true}
