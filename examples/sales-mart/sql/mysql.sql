CREATE PROCEDURE IF NOT EXISTS log_load(
  in_file VARCHAR(255), in_date DATE, in_status VARCHAR(16), in_rows BIGINT, in_rejects BIGINT,
  in_started DATETIME(6), in_finished DATETIME(6), in_error TEXT)
REPLACE INTO load_metrics VALUES (in_file, in_date, in_status, in_rows, in_rejects, in_started, in_finished, in_error)
