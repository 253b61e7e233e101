package window_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weirstream/weir/window"
)

func TestSlidingAgreesWithListingEveryWindow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		size := 1 + random.Int64N(20)
		slide := 1 + random.Int64N(size)
		offset, at, watermark := random.Int64N(2*slide-1)-slide+1, random.Int64N(100)-50, random.Int64N(140)-70
		a, err := window.Sliding(time.Duration(size*1000), time.Duration(slide*1000), time.Duration(offset*1000))
		if err != nil {
			t.Fatal(err)
		}
		ends := func(at, watermark int64) (first, last int64, found bool) {
			for start := offset - 100*slide; start <= at; start += slide {
				if end := start + size; end > at && end > watermark {
					if last = end; !found {
						first, found = end, true
					}
				}
			}
			return first, last, found
		}
		s, _ := a.Slice(at)
		for near := s.From - 1; near <= s.To; near++ {
			first, last, _ := ends(near, window.None)
			if inside := near >= s.From && near < s.To; inside != (first == s.First && last == s.Last) || at < s.From || at >= s.To {
				t.Fatalf("%s: the slice of %d is %+v, but %d is in the windows from %d to %d", a, at, s, near, first, last)
			}
		}
		want, _, open := ends(at, watermark)
		if got, ok := a.FirstOpen(s, watermark); got != want || ok != open {
			t.Fatalf("%s: FirstOpen(%+v, %d) = %d, %v, want %d, %v", a, s, watermark, got, ok, want, open)
		}
	}
}

func TestBadWindowsAreRefused(t *testing.T) {
	for want, c := range map[string][3]time.Duration{
		"size must be more":  {0, 0, 0},
		"slide must be more": {time.Second, -1, 0},
		"whole microseconds": {time.Second, 1500, 0},
		"not be longer":      {time.Second, time.Minute, 0},
		"must be shorter":    {time.Minute, time.Second, -time.Second},
		"use a longer slide": {24 * time.Hour, time.Millisecond, 0},
	} {
		if _, err := window.Sliding(c[0], c[1], c[2]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Sliding(%v) gave %v, want %q", c, err, want)
		}
	}
}

func TestTimesThatWouldOverflowHaveNoSlice(t *testing.T) {
	hourly, _ := window.Tumbling(time.Hour, 0)
	for _, a := range []window.Assigner{hourly, window.Calendar(window.Year, nil)} {
		for _, at := range []int64{math.MinInt64, math.MaxInt64} {
			if s, ok := a.Slice(at); ok {
				t.Errorf("%s: Slice(%d) = %+v", a, at, s)
			}
		}
	}
}

func TestCalendar(t *testing.T) {
	for _, c := range []struct {
		zone      string
		unit      window.Unit
		at, start string
		length    time.Duration
	}{
		{"Europe/Berlin", window.Day, "2026-03-29T12:00:00+02:00", "2026-03-29T00:00:00+01:00", 23 * time.Hour},
		{"Europe/Berlin", window.Day, "2026-10-25T00:00:00+02:00", "2026-10-25T00:00:00+02:00", 25 * time.Hour},
		{"Europe/Berlin", window.Hour, "2026-10-25T02:30:00+01:00", "2026-10-25T02:00:00+01:00", time.Hour},
		{"Europe/Berlin", window.Day, "2040-12-31T12:00:00+01:00", "2040-12-31T00:00:00+01:00", 24 * time.Hour},
		{"Europe/Berlin", window.Quarter, "2026-02-10T00:00:00Z", "2026-01-01T00:00:00+01:00", (90*24 - 1) * time.Hour},
		{"Europe/Berlin", window.Year, "2040-06-01T00:00:00Z", "2040-01-01T00:00:00+01:00", 366 * 24 * time.Hour},
		{"America/Sao_Paulo", window.Day, "2018-11-04T12:00:00-02:00", "2018-11-04T01:00:00-02:00", 23 * time.Hour},
		{"America/Havana", window.Day, "2025-11-02T12:00:00-05:00", "2025-11-02T00:00:00-04:00", 25 * time.Hour},
		{"Australia/Lord_Howe", window.Hour, "2026-04-05T01:45:00+10:30", "2026-04-05T01:00:00+11:00", 90 * time.Minute},
		{"Asia/Kathmandu", window.Hour, "2026-01-01T10:10:00+05:45", "2026-01-01T10:00:00+05:45", time.Hour},
		{"UTC", window.Week, "1969-12-28T23:59:59Z", "1969-12-22T00:00:00Z", 7 * 24 * time.Hour},
		{"UTC", window.Month, "2024-02-29T23:59:59Z", "2024-02-01T00:00:00Z", 29 * 24 * time.Hour},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		at, _ := time.Parse(time.RFC3339, c.at)
		start, _ := time.Parse(time.RFC3339, c.start)
		a, end := window.Calendar(c.unit, zone), start.Add(c.length).UnixMicro()
		want := window.Slice{From: start.UnixMicro(), To: end, First: end, Last: end}
		if got, _ := a.Slice(at.UnixMicro()); got != want || a.Start(end) != want.From || a.After(want.From) != end {
			t.Errorf("%s at %s: got %+v, want %+v", a, c.at, got, want)
		}
	}
}

// A compact zone file lists changes up to the last odd one, and gives a rule for those that follow.
func TestCalendarAroundAZonesLastListedChange(t *testing.T) {
	change := time.Date(2019, time.January, 20, 10, 0, 0, 0, time.UTC) // 02:00 at -08 became 01:00 at -09
	var file []byte
	for _, part := range []any{
		[]byte("TZif2"), [15]byte{}, [6]int32{},
		[]byte("TZif2"), [15]byte{}, [6]int32{3: 1, 4: 2, 5: 9},
		change.Unix(), byte(1),
		int32(-8 * 3600), []byte{0, 0}, int32(-9 * 3600), []byte{0, 4},
		[]byte("PST\x00AKST\x00\nAKST9AKDT,M3.2.0,M11.1.0\n"),
	} {
		file, _ = binary.Append(file, binary.BigEndian, part)
	}
	zone, err := time.LoadLocationFromTZData("America/Metlakatla", file)
	if err != nil {
		t.Fatal(err)
	}
	for unit, day := range map[window.Unit]int{window.Day: 20, window.Week: 14, window.Month: 1, window.Year: 1} {
		a, want := window.Calendar(unit, zone), time.Date(2019, time.January, day, 8, 0, 0, 0, time.UTC).UnixMicro()
		before, _ := a.Slice(change.UnixMicro() - 1)
		if after, _ := a.Slice(change.UnixMicro()); after != before || after.From != want || a.Start(after.To) != want {
			t.Errorf("%s: got %+v before the change and %+v after it, want both from %d", a, before, after, want)
		}
	}
}
