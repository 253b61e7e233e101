package files

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/cell"
	"github.com/weirstream/weir/internal/feed"
)

// selection says which names a source takes.
type selection struct {
	search blob.Search
	// pattern is nil, or must match the whole name too.
	pattern *regexp.Regexp
	// except has the directories below the source's that it moves files to, each with a slash.
	except []string
}

// setGlob makes the selection ready. The logger may be nil.
func (s *selection) setGlob(glob string, logger *slog.Logger) {
	s.search = blob.Search{Glob: strings.Split(glob, "/"), Takes: s.takes, Shuns: s.shuns, Logger: logger}
}

func (s *selection) shuns(dir string) bool { return feed.Hidden(path.Base(dir)) || s.excepts(dir+"/") }

func (s *selection) excepts(name string) bool {
	return slices.ContainsFunc(s.except, func(dir string) bool { return strings.HasPrefix(name, dir) })
}

func (s *selection) takes(name string) bool {
	return feed.Takes(s.search.Glob, name) && !s.excepts(name) && (s.pattern == nil || s.pattern.MatchString(name))
}

// keep returns the files that are taken, oldest first.
func (s *selection) keep(listed []blob.Object) []blob.Object {
	listed = s.search.Inputs(listed)
	slices.SortFunc(listed, byAge)
	return listed
}

// groups returns the names of the pattern's groups, which fill columns.
func (s *selection) groups() []string {
	if s.pattern == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.pattern.SubexpNames()), func(name string) bool { return name == "" })
}

// checkGroups makes sure that each named group of the pattern has a column to fill.
func (s *source) checkGroups(schema column.Schema) error {
	for _, group := range s.groups() {
		if schema != nil && schema.Index(group) < 0 {
			return s.options.Errorf("pattern", "the group %s fills the column of its name; add `%[1]s STRING` to the schema, or leave the group unnamed", group)
		}
	}
	return nil
}

// captures returns the columns that a file's name fills. A group that matched nothing is NULL.
func (s *source) captures(name string, schema column.Schema) (*feed.Constants, error) {
	c := feed.NewConstants(schema, s.groups())
	if s.pattern == nil {
		return c, nil
	}
	for i, text := range s.pattern.FindStringSubmatch(name) {
		if group := s.pattern.SubexpNames()[i]; group != "" && text != "" {
			if err := c.Set(group, []byte(text), cell.Style{Zone: s.location}); err != nil {
				return nil, fmt.Errorf("%w: its name: %w", formats.ErrBrokenFile, err)
			}
		}
	}
	return c, nil
}

// list returns the files that the source takes, oldest first.
func (s *source) list(ctx context.Context) ([]blob.Object, error) {
	listed, err := s.search.List(ctx, s.store)
	return s.keep(listed), err
}
