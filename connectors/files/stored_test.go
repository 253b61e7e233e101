package files

import (
	"testing"

	"github.com/weirstream/weir/connectors"
)

// The note is a stored format. Add those of later versions, and never change this one.
// It is in no archive, since some file systems refuse such a name.
func TestAStoredNoteKeepsANameThatIsNotUTF8(t *testing.T) {
	const text = `{"v":1,"size":16,"modified":1735776000000,"raw_name":"Y2Fm6S5qc29ubA==","end":2,"records":2}`
	n, err := readNote(connectors.EndedFile{Name: "caf\ufffd.jsonl", Note: text}) // the name as a checkpoint gives it back
	if err != nil || n.Name != "caf\xe9.jsonl" || n.Size != 16 || n.Modified != 1735776000000 || n.End != 2 || n.Records != 2 {
		t.Errorf("got %+v, %v", n, err)
	}
}
