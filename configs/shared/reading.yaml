version: 1
doc: The settings of every graph that reads a table.

params:
  separator:      {type: string, optional: true, doc: "The field separator, or tab; detected by default"}
  decimal:        {type: string, optional: true, choices: [".", ","], doc: The decimal mark; detected by default}
  encoding:       {type: string, optional: true, doc: The text encoding; detected by default}
  date_order:     {type: string, optional: true, choices: [ymd, dmy, mdy], doc: For dates such as 01/02/2024; detected by default}
  time_format:    {type: string, optional: true, choices: [text, day, month, integer, compact, week, excel, unix, unix_ms, unix_us, unix_ns], doc: How times are written; detected by default}
  timezone:       {type: string, optional: true, doc: "The zone whose clocks the times follow, such as Europe/Copenhagen"}
  header_line:    {type: int, optional: true, min: 1, doc: The line at which the table starts; detected by default}
  header_rows:    {type: int, optional: true, min: 0, doc: "The row of names and any rows under it, such as units; 0 for none"}
  missing_values: {type: strings, optional: true, doc: More texts and numbers that mean a missing value}
  valid_range:    {type: strings, optional: true, doc: "Numbers outside LOW..HIGH, or COLUMN:LOW..HIGH, are missing"}

defaults:
  separator: $separator
  decimal: $decimal
  encoding: $encoding
  date_order: $date_order
  time_format: $time_format
  timezone: $timezone
  header_line: $header_line
  header_rows: $header_rows
  missing_values: $missing_values
  valid_range: $valid_range
