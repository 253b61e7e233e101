package files

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/blob"
)

func TestLedger(t *testing.T) {
	const stored = "AgFhBwAAAAAAAAAAAQAAAAJh" // all but the checksum
	one := ledger{entries: []entry{{identity{1, 2}, 3, refused}}, open: "a", started: time.UnixMilli(7)}
	if token := one.token(); !strings.HasPrefix(token, stored) {
		t.Errorf("the stored form has changed: %s", token)
	}
	var l ledger
	for i := range keptGone + 10 {
		l.entries = append(l.entries, entry{identity: identity{name: uint64(i + 1)}, span: 2})
	}
	l.forget(append([]bool{false}, slices.Repeat([]bool{true}, keptGone+9)...))
	back, err := parseLedger(connectors.Position{Token: l.token()})
	if err != nil || len(back.entries) != keptGone+2 || back.entries[1] != (entry{span: 18}) {
		t.Errorf("%v, %v", back, err)
	}
	if _, err := parseLedger(connectors.Position{Token: strings.Replace(l.token(), "AAA", "AAB", 1)}); !errors.Is(err, connectors.ErrPermanent) {
		t.Errorf("a damaged token gave %v", err)
	}
}

func TestSketchNamesTheDifferencesAmongManyFiles(t *testing.T) {
	files, ids := make([]blob.Object, 100_000), make([]identity, 100_000)
	for i := range files {
		files[i] = blob.Object{Name: fmt.Sprint(i), Size: 1, Modified: time.Unix(int64(i), 0)}
		ids[i] = identify(files[i])
	}
	token := passOver(files[100:]).token()
	l, err := parseLedger(connectors.Position{Token: token})
	if err != nil || len(token) > 24<<10 {
		t.Fatalf("a token of %d bytes: %v", len(token), err)
	}
	old := ids[:len(ids)-keptListed]
	gone, added, all := l.old.compare(slices.Concat(old[:100], old[250:]))
	if !all || len(gone) != 150 || len(added) != 100 || !slices.Contains(old[100:250], gone[0]) || !slices.Contains(old[:100], added[0]) {
		t.Errorf("%d gone, %d added, %v", len(gone), len(added), all)
	}
	if _, _, all := l.old.compare(old[5000:]); all {
		t.Error("it claims to know thousands of differences")
	}
}
