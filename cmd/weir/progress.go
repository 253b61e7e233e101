package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/weirstream/weir/cmd/weir/internal/show"
	"github.com/weirstream/weir/stream"
)

const (
	progressEvery = 200 * time.Millisecond
	eraseLine     = "\r\x1b[K"
)

// progress keeps a bar on a terminal's last line, below whatever else is written there.
type progress struct {
	terminal *os.File
	mu       sync.Mutex
	line     string
}

// above is a stream to the bar's terminal.
type above struct {
	bar *progress
	out io.Writer
}

// Write takes the bar away. The next tick brings it back.
func (a above) Write(text []byte) (int, error) {
	a.bar.mu.Lock()
	defer a.bar.mu.Unlock()
	a.bar.drawLocked("")
	return a.out.Write(text)
}

func (p *progress) drawLocked(line string) {
	if line != p.line {
		p.line = line
		fmt.Fprint(p.terminal, eraseLine+line)
	}
}

// follow draws the status until the function that it returns is called. A nil progress draws nothing.
func (p *progress) follow(status func() stream.Status, maxRows int64) (stop func()) {
	if p == nil {
		return func() {}
	}
	began, done := time.Now(), make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for ended := false; !ended; {
			line := ""
			select {
			case <-done:
				ended = true
			case <-time.After(progressEvery):
				width, _, err := term.GetSize(int(p.terminal.Fd()))
				if err != nil || width == 0 {
					width = 80
				}
				line = progressLine(status(), maxRows, time.Since(began))
				line = line[:min(len(line), width-1)]
			}
			p.mu.Lock()
			p.drawLocked(line)
			p.mu.Unlock()
		}
	})
	return func() {
		close(done)
		drawing.Wait()
	}
}

// progressLine is ASCII, so that its length is its width.
func progressLine(s stream.Status, maxRows int64, took time.Duration) string {
	const cells = 20
	var records, files, rejects, left int64
	for _, source := range s.Sources {
		records, files = records+source.Records, files+source.Files
	}
	for _, count := range s.Rejects {
		rejects += count
	}
	known := len(s.Tasks) > 0
	for _, task := range s.Tasks {
		if known = known && task.Lag != nil; known {
			left += *task.Lag
		}
	}
	if maxRows > 0 {
		left = min(left, max(0, maxRows-records))
	}
	share, percent := 0.0, "    "
	if known && records+left > 0 {
		share = float64(records) / float64(records+left)
		percent = fmt.Sprintf("%3d%%", int(100*share))
	}
	parts := []string{show.Count(records, "record")}
	if files > 0 {
		parts = append(parts, show.Count(files, "file"))
	}
	if rejects > 0 {
		parts = append(parts, show.Count(rejects, "reject"))
	}
	if share > 0 && share < 1 {
		parts = append(parts, (time.Duration(float64(took)*(1-share)/share).Round(time.Second)).String()+" left")
	}
	return fmt.Sprintf("[%-*s] %s %s", cells, strings.Repeat("#", int(share*cells)), percent, strings.Join(parts, ", "))
}
