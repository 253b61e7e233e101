package stream_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/stream"
)

func TestEveryRouteButTheProbesNeedsTheToken(t *testing.T) {
	replica := newFleet(t, totalsQuery).start("token: open-sesame", stream.RunOptions{})
	for _, route := range []string{
		"GET /", "GET /page/main.js", "GET /metrics", "GET /v1/status", "GET /v1/overview", "GET /v1/replicas", "GET /v1/replicas/gone",
		"GET /v1/query/tables", "POST /v1/query", "POST /v1/query/shards",
	} {
		wantMatch(t, replica.call(http.DefaultClient, route, ""), `^401 `)
		wantMatch(t, replica.call(http.DefaultClient, route, "", "Authorization", "Bearer open-sesame"), `^(200|400|503) `)
	}
	wantMatch(t, replica.call(http.DefaultClient, "GET /healthz", ""), `^200 `)
}

func TestASecretInAQueryIsNotShown(t *testing.T) {
	const secret = "pepper<&>salt"
	literal := "'${file:" + write(t, secret) + "}'"
	f := newFleet(t, `totals: {sql: "SELECT md5(concat(car, `+literal+`)) AS car, count(*) AS n FROM rides WHERE car <> `+literal+
		` GROUP BY window(ts, '1 day'), 1"}`+"\nsinks: {out: {from: totals, type: console}}")
	f.drive(1)
	replica := f.start("", stream.RunOptions{})
	replica.answers("SELECT n FROM totals", `{"n":2}`)

	checkpoints, err := replica.Checkpoints(t.Context())
	kafkatest.Check(t, err)
	listed, err := json.Marshal(checkpoints)
	kafkatest.Check(t, err)
	shown := map[string]string{"the checkpoints": string(listed)}
	for _, route := range []string{"GET /v1/status", "GET /v1/overview", "GET /v1/replicas"} {
		shown[route] = replica.call(http.DefaultClient, route, "")
	}
	for what, text := range shown {
		hidden := strings.Contains(text, "concat(car, '[redacted]')") || strings.Contains(text, "concat(car, ?)")
		if strings.Contains(text, "pepper") || !hidden {
			t.Errorf("%s: %s", what, text)
		}
	}
}
