package stream

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	connectors "github.com/weirstream/weir/connectors/all"
	formats "github.com/weirstream/weir/formats/all"
)

func TestReplicasWithOtherTargetsShareNoWork(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p.yaml")
	planOf := func(source, sink string) string {
		t.Helper()
		text := fmt.Sprintf("name: p\nkafka: {brokers: [\"127.0.0.1:1\"]}\nsources: {in: {schema: n INT, %s}}\nsinks: {out: {from: in, %s}}\n", source, sink)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		p, err := Load(path, Options{Sources: connectors.Sources(), Sinks: connectors.Sinks(), Formats: formats.Formats()})
		if err != nil {
			t.Fatal(err)
		}
		a, err := p.assemble(t.Context(), false)
		if err != nil {
			t.Fatal(err)
		}
		defer a.Close()
		return p.described(a).PlanID
	}
	for _, source := range []string{"type: kafka, topic: ", "type: kinesis, aws: {region: eu-west-1}, stream: "} {
		if planOf(source+"a", "type: console") == planOf(source+"b", "type: console") {
			t.Errorf("the plan does not depend on a source's %s", source)
		}
	}
	const topic = "type: kafka, topic: in"
	for _, sink := range []string{
		"type: kafka, topic: ", "type: files, url: ", "type: delta, url: ",
		`type: hive, metastore: "thrift://127.0.0.1:1", table: d.t, url: s3://lake/`,
	} {
		if planOf(topic, sink+"a") == planOf(topic, sink+"b") {
			t.Errorf("the plan does not depend on a sink's %s", sink)
		}
	}
	const table = "type: sql, table: t, url: postgres://u:%s@127.0.0.1:1/db"
	if planOf(topic, fmt.Sprintf(table, "old-password")) != planOf(topic, fmt.Sprintf(table, "new-password")) {
		t.Error("a new password makes another plan")
	}
}
