package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirstream/weir/stream/internal/plan"
)

// What a plan says of itself reaches `weir check`, the HTTP API and the checkpoints, and its columns' names the sinks.
func TestAPlanKeepsAnAESKeyToItself(t *testing.T) {
	const key, by = "sixteen byte key", " GROUP BY window(ts, '1 minute'), "
	for _, query := range []string{
		"SELECT aes_encrypt(id, 'KEY') FROM rides",
		"SELECT id FROM rides WHERE try_aes_decrypt(id, 'KEY') IS NULL",
		"SELECT max(AES_DECRYPT(id, X'HEX')) FROM rides" + by + "id",
		"SELECT count(*) FROM rides" + by + "aes_encrypt(id, unhex('HEX'), 'ECB')",
		"SELECT count(*) FROM rides" + by + "aes_encrypt(id, if(speed > 0, 'KEY', id), 'ECB')",
		"SELECT count(*) FROM (SELECT ts, aes_encrypt(id, 'KEY', 'ECB') AS e FROM rides)" + by + "e",
		"SELECT count(*) FROM (SELECT ts, id, 'KEY' AS k FROM rides)" + by + "aes_encrypt(id, k, 'ECB')",
	} {
		with := func(key string) string {
			return strings.NewReplacer("KEY", key, "HEX", fmt.Sprintf("%X", key)).Replace(query)
		}
		spec, _ := specOf(t, with(key))
		p, err := plan.Build(spec)
		if err != nil {
			t.Fatal(err)
		}
		said := fmt.Sprint(p.Queries[0].Steps, p.Queries[0].Schema)
		if len(p.Operators) > 0 {
			layout := layoutOf(t, with(key))
			if said += layout; layout == layoutOf(t, with("another long key")) {
				t.Errorf("%s would keep its state under another key", query)
			}
		}
		if strings.Contains(said, key) || strings.Contains(said, fmt.Sprintf("%X", key)) {
			t.Errorf("%s says %s", query, said)
		}
	}
}
