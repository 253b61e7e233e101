package demo

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/weirstream/weir/cmd/weir/internal/show"
	"github.com/weirstream/weir/stream"
)

const (
	frame     = 200 * time.Millisecond
	maxAlerts = 12
	// headLines is how many lines of a frame are not alerts.
	headLines = 11
	title     = "vehicles above 100 km/h, in 4-second windows that slide every 2"
	columns   = "WINDOW (UTC)       VEHICLE  CITY      MEAN    TOP"
)

// The terminal's colours, by their SGR codes.
const (
	bold   = "1"
	dim    = "2"
	red    = "31"
	yellow = "33"
)

// alert is a row of the query top_speed.
type alert struct {
	Start   time.Time `json:"window_start"`
	End     time.Time `json:"window_end"`
	Vehicle string    `json:"vehicle_id"`
	City    string    `json:"city"`
	Top     float64   `json:"top_speed"`
	Mean    float64   `json:"mean_speed"`
}

func (a alert) String() string {
	return fmt.Sprintf("%s-%s  %-7s  %-7s  %5.1f  %5.1f km/h",
		a.Start.Format(time.TimeOnly), a.End.Format(time.TimeOnly), show.Text(a.Vehicle), show.Text(a.City), a.Mean, a.Top)
}

// view redraws a few lines in place on a terminal, and anywhere else prints a line for each alert.
type view struct {
	out io.Writer
	// terminal is nil if out is none.
	terminal *os.File
	broker   string
	recent   []alert
	seen     int64
	// drawn is the number of lines on the screen.
	drawn int
}

func newView(out io.Writer, broker string) *view {
	v := &view{out: out, terminal: show.Terminal(out), broker: broker}
	if v.terminal == nil {
		fmt.Fprintf(out, "weir demo: %s. The broker is at %s.\n\n%s\n", title, broker, columns)
	}
	return v
}

func (v *view) add(a alert) {
	v.seen++
	v.recent = append(v.recent[max(0, len(v.recent)-maxAlerts+1):], a)
	if v.terminal == nil {
		fmt.Fprintln(v.out, a)
	}
}

func paint(code, text string) string {
	if os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (v *view) draw(s stream.Status) {
	if v.terminal == nil {
		return
	}
	room := maxAlerts
	if _, height, err := term.GetSize(int(v.terminal.Fd())); err == nil && height > 0 {
		room = max(1, min(room, height-headLines-1))
	}
	lines := v.head(s)
	shown := v.recent[max(0, len(v.recent)-room):]
	for _, a := range shown {
		colour := yellow
		if a.Top >= 135 {
			colour = red
		}
		lines = append(lines, "  "+a.String()+"  "+paint(colour, strings.Repeat("▇", min(1+int(max(a.Top-100, 0))/4, 18))))
	}
	lines = append(lines, make([]string, room-len(shown))...)
	if len(shown) == 0 {
		lines[len(lines)-room] = paint(dim, "  waiting for the first window to close…")
	}
	lines = append(lines, "", paint(dim, "  Ctrl-C stops it"))
	// Wrapping is off while a frame is written, so that each line takes one row however narrow the window.
	screen := "\r\x1b[?7l"
	if v.drawn > 0 {
		screen += fmt.Sprintf("\x1b[%dA", v.drawn)
	}
	fmt.Fprint(v.out, screen+strings.Join(lines, "\x1b[K\n")+"\x1b[K\n\x1b[J\x1b[?7h")
	v.drawn = len(lines)
}

func (v *view) head(s stream.Status) []string {
	records, watermark, lake := recordsOf(s), "", sinkOf(s, lakeSink)
	if len(s.Sources) > 0 && s.Sources[0].Watermark != nil {
		watermark = ", watermark " + s.Sources[0].Watermark.UTC().Format("15:04:05.0")
	}
	row := func(label string, count int64, note string) string {
		return fmt.Sprintf("  %-8s %s  %s", label, paint(bold, fmt.Sprintf("%9s", show.Number(count))), paint(dim, note))
	}
	return []string{
		"",
		"  " + paint(bold, "weir demo") + "  " + title,
		"",
		row("rides", records, "from Kafka at "+v.broker+watermark),
		row("alerts", v.seen, "to the topic "+alertsTopic+", exactly once"),
		row("files", lake.files, fmt.Sprintf("Parquet, rolled every 5 s, with %s", show.Count(lake.rows, "row"))),
		row("rejects", s.Rejects["decode"], "broken messages, set aside with their bytes"),
		"",
		"  " + paint(dim, columns),
	}
}

type written struct{ rows, files int64 }

func sinkOf(s stream.Status, name string) written {
	for _, sink := range s.Sinks {
		if sink.Name == name {
			return written{sink.Rows, sink.Files}
		}
	}
	return written{}
}

func recordsOf(s stream.Status) (records int64) {
	for _, source := range s.Sources {
		records += source.Records
	}
	return records
}

// close draws the last frame, and says what is left behind.
func (v *view) close(s stream.Status, file string) {
	if v.draw(s); v.terminal != nil {
		fmt.Fprint(v.out, "\x1b[2A\x1b[J")
	}
	lake := sinkOf(s, lakeSink)
	fmt.Fprintf(v.out, "\nRead %s, raised %s and set aside %s.\n\n",
		show.Count(recordsOf(s), "ride"), show.Count(v.seen, "alert"), show.Count(s.Rejects["decode"], "broken message"))
	if lake.files > 0 {
		fmt.Fprintf(v.out, "  The alerts     %s (%s)\n", filepath.Join(filepath.Dir(file), "lake"), show.Count(lake.files, "Parquet file"))
	}
	fmt.Fprintf(v.out, "  The pipeline   %s\n  Its plan       weir check %s\n  On your Kafka  KAFKA_BROKERS=HOST:9092 weir run %s\n", file, file, file)
}
