package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestSettingsChangeARunningPipeline(t *testing.T) {
	s := newSite(t, `
settings: {dir: settings, reload: 100ms}
sources: {orders: {type: kafka, topic: in, schema: n INT}}
sinks: {lake: {from: orders, type: files, url: out, format: json, rollover: {time: 1h}}}
`)
	_, message := weir(t, statusUsage, "run", s.file)
	contains(t, message, "read settings.dir", "create it")

	must(t, os.Mkdir(filepath.Join(filepath.Dir(s.file), "settings"), 0o700))
	s.writeFile("settings/defaults.yaml", "limits: {rows: {hard: 1000}}")
	s.writeFile("settings/in.yaml", "\nread_ahead: {records: 10}")
	table, _ := weir(t, statusDone, "settings", s.file)
	contains(t, table, "source orders  limits.rows.hard", "defaults.yaml:1", "in.yaml:2", "the pipeline file's")

	run := start(t, "run", s.file)
	s.send(`{"n":1}`)
	run.stderr.await(t, "resuming")
	s.writeFile("settings/lake.yaml", "rollover: {time: 1s}\nlog_level: data")
	run.stderr.await(t, "published")
	s.send(`{"n":2}`)
	run.stderr.await(t, `DATA  sample step="sink lake"`)
	s.writeFile("settings/lake.yaml", "rollover: {time: soon}")
	run.stderr.await(t, "keeps its last good values")
	_, message = weir(t, statusUsage, "settings", s.file)
	contains(t, message, "lake.yaml:1", "expected a time")
}

func TestSetupAndBackfillReadTheSettings(t *testing.T) {
	s := newSite(t, "settings: {dir: settings}\nsources: {in: {type: kafka, topic: in, schema: n INT}}\nsinks: {out: {from: in, type: console}}\n")
	must(t, os.Mkdir(filepath.Join(filepath.Dir(s.file), "settings"), 0o700))
	s.writeFile("settings/defaults.yaml", "topic: {replication: 5}")
	stdout, _ := weir(t, statusDone, "setup", s.file, "--print")
	contains(t, stdout, "--replication-factor 5")

	s.writeFile("settings/defaults.yaml", "log_level: data")
	s.sendRecords(&kgo.Record{Value: []byte(`{"n": 7}`), Timestamp: newYear})
	_, stderr := s.backfill(statusDone, 0, 1)
	contains(t, stderr, "DATA")
}
