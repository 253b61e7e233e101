package snowflake

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/stored"
)

const cursorVersion = 1

// cursorDesign is a stored format. A task has a row for each incarnation, of which the last one claimed is
// active, so a process from before a reset cannot make the present owner forget its cursor.
func cursorDesign() (d design) {
	for i, name := range []string{"id", "incarnation", "pipeline", "sink", "task", "epoch", "reached", "active", "version"} {
		kind := column.String
		if i >= 5 {
			kind = column.BigInt
		}
		d.fields = append(d.fields, field{Field: column.Field{Name: name, Type: kind.Type()}})
	}
	return d
}

// cursorID stands for pipeline, sink and task. It is hexadecimal, and so safe in SQL.
func (s *sink) cursorID(task string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(s.pipeline+"\x00"+s.name+"\x00"+task)))
}

// claimCursor is a MERGE because that waits for the table's lock: it settles a write of unknown outcome,
// and two first claims cannot both insert.
const claimCursor = `MERGE INTO %s AS T USING (SELECT '%s' AS ID, ? AS INCARNATION, ? AS PIPELINE, ? AS SINK, ? AS TASK, %d AS EPOCH) AS S
ON T.ID = S.ID AND T.INCARNATION = S.INCARNATION
WHEN MATCHED AND T.EPOCH <= S.EPOCH THEN UPDATE SET EPOCH = S.EPOCH, ACTIVE = 1
WHEN NOT MATCHED THEN INSERT (ID, INCARNATION, PIPELINE, SINK, TASK, EPOCH, REACHED, ACTIVE, VERSION)
VALUES (S.ID, S.INCARNATION, S.PIPELINE, S.SINK, S.TASK, S.EPOCH, %d, 1, %d)`

func (s *sink) readCursors(ctx context.Context, ids ...string) ([]record, error) {
	return s.session.query(ctx, fmt.Sprintf("SELECT ID, INCARNATION, EPOCH::VARCHAR AS EPOCH, REACHED::VARCHAR AS REACHED, "+
		"ACTIVE::VARCHAR AS ACTIVE, VERSION::VARCHAR AS VERSION FROM %s WHERE ID IN ('%s')", s.cursors, strings.Join(ids, "', '")))
}

func (s *sink) Claim(ctx context.Context, claim connectors.Claim) (cursor int64, err error) {
	err = s.use(ctx, func() error {
		if err = s.prepare(ctx, s.Create); err == nil {
			cursor, err = s.claim(ctx, claim)
		}
		return err
	})
	return cursor, err
}

func (s *sink) claim(ctx context.Context, claim connectors.Claim) (cursor int64, err error) {
	id := s.cursorID(claim.Task)
	if err := s.session.run(ctx, "BEGIN"); err != nil {
		return 0, err
	}
	merge := fmt.Sprintf(claimCursor, s.cursors, id, claim.Epoch, connectors.NoCursor, cursorVersion)
	if _, err := s.session.exec(ctx, merge, claim.Incarnation, s.pipeline, s.name, claim.Task); err != nil {
		return 0, err
	}
	rows, err := s.readCursors(ctx, id)
	if err != nil {
		return 0, err
	}
	own, retire := 0, false
	for _, row := range rows {
		switch epoch, _ := strconv.ParseInt(row["epoch"], 10, 64); {
		case row["version"] != strconv.Itoa(cursorVersion):
			return 0, connectors.Permanent(fmt.Errorf("the cursor of %s in %s cannot be read: %w", claim.Task, s.cursors,
				cmp.Or(stored.CheckText(row["version"], cursorVersion), fmt.Errorf("its version is %q", row["version"]))))
		case row["incarnation"] != claim.Incarnation:
			retire = retire || row["active"] == "1"
		case epoch > claim.Epoch:
			return 0, fmt.Errorf("the cursor of %s: %w", claim.Task, connectors.ErrFenced)
		default:
			own++
			if cursor, err = strconv.ParseInt(row["reached"], 10, 64); err != nil {
				return 0, fmt.Errorf("the cursor of %s in %s is damaged: %w", claim.Task, s.cursors, err)
			}
		}
	}
	if own != 1 {
		return 0, fmt.Errorf("%s has %d rows for the cursor of %s, and must have one: keep that with the highest REACHED", s.cursors, own, claim.Task)
	}
	if retire {
		if _, err := s.session.exec(ctx, fmt.Sprintf("UPDATE %s SET ACTIVE = 0 WHERE ID = '%s' AND INCARNATION <> ?", s.cursors, id), claim.Incarnation); err != nil {
			return 0, err
		}
	}
	return cursor, s.session.run(ctx, "COMMIT")
}

// commit moves the cursors, which comes last because it locks their whole table, and ends the transaction.
//
// Snowflake aborts a transaction that sits idle on a lock, as a frozen replica's does. If that happens before the
// UPDATE, the mark is gone with the rows and nothing matches. If after, COMMIT has nothing to do, so the cursors are read back.
func (s *sink) commit(ctx context.Context, deliveries []connectors.Delivery, mark string) error {
	var ids, moves, conditions, incarnations []string
	for _, d := range deliveries {
		id := s.cursorID(d.Claim.Task)
		ids, incarnations = append(ids, id), append(incarnations, d.Claim.Incarnation)
		moves = append(moves, fmt.Sprintf("WHEN '%s' THEN %d", id, d.To))
		conditions = append(conditions, fmt.Sprintf("ID = '%s' AND INCARNATION = ? AND EPOCH = %d AND REACHED = %d", id, d.Claim.Epoch, d.From))
	}
	counts, err := s.session.query(ctx, fmt.Sprintf("UPDATE %s SET REACHED = CASE ID %s END WHERE ACTIVE = 1 AND (%s) AND EXISTS (SELECT 1 FROM %s WHERE MARK = '%s')",
		s.cursors, strings.Join(moves, " "), strings.Join(conditions, " OR "), s.loader.marks, mark), incarnations...)
	if err != nil {
		return err
	} else if len(counts) != 1 || counts[0]["number of rows updated"] != strconv.Itoa(len(deliveries)) {
		return fmt.Errorf("a cursor in %s did not move: %w", s.cursors, connectors.ErrFenced)
	}
	if err := s.session.run(ctx, "COMMIT"); err != nil {
		return err
	}
	rows, err := s.readCursors(ctx, ids...)
	if err != nil {
		return errors.New("cannot confirm a commit: " + err.Error()) // not wrapped, or the write would be made again in a new session
	}
	for i, d := range deliveries {
		if !slices.ContainsFunc(rows, func(row record) bool {
			return row["id"] == ids[i] && row["incarnation"] == d.Claim.Incarnation && row["reached"] == strconv.FormatInt(d.To, 10)
		}) {
			return fmt.Errorf("after a commit the cursor of %s is not where it was put: the transaction was aborted, or another replica has taken over", d.Claim.Task)
		}
	}
	return nil
}
