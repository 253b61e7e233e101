package window

import (
	"math"
	"time"
)

// Unit is the length of a calendar window.
type Unit uint8

// The units. A week starts on Monday.
const (
	Second Unit = iota
	Minute
	Hour
	Day
	Week
	Month
	Quarter
	Year
)

const day = 86_400_000_000

var (
	unitNames  = [...]string{"second", "minute", "hour", "day", "week", "month", "quarter", "year"}
	unitMicros = [...]int64{Second: 1_000_000, Minute: 60_000_000, Hour: 3_600_000_000, Day: day, Week: 7 * day}
	unitMonths = [...]time.Month{Month: 1, Quarter: 3, Year: 12}
)

// Calendar returns a window for each unit of the zone's calendar; a nil zone is UTC. When the clocks
// change, a day has 23 or 25 hours, and an hour that is repeated makes two windows.
func Calendar(unit Unit, zone *time.Location) Assigner {
	if zone == nil {
		zone = time.UTC
	}
	return Assigner{unit: unit, zone: zone}
}

// bounds returns the unit around a reading of the wall clock, as readings of that clock.
func (u Unit) bounds(wall int64) (start, end int64) {
	if u <= Week {
		const firstMonday = 4 * day
		start = wall - floorMod(wall-firstMonday, unitMicros[u])
		return start, start + unitMicros[u]
	}
	year, month, _ := time.UnixMicro(wall).UTC().Date()
	first := time.Date(year, month-(month-1)%unitMonths[u], 1, 0, 0, 0, 0, time.UTC)
	return first.UnixMicro(), first.AddDate(0, int(unitMonths[u]), 0).UnixMicro()
}

// era returns the zone's offset at t, and a stretch [from, to) around t in which it does not change.
func (a Assigner) era(t int64) (offset, from, to int64) {
	local := time.UnixMicro(t).In(a.zone)
	_, seconds := local.Zone()
	start, end := local.ZoneBounds()
	from, to = math.MinInt64, math.MaxInt64
	if !start.IsZero() && start.Unix() > -maxTime/1_000_000 {
		// Past a zone's last listed change, ZoneBounds starts by the zone's rule alone, which may be before that change.
		for _, next := start.ZoneBounds(); next.After(start) && !next.After(local); _, next = start.ZoneBounds() {
			start = next
		}
		from = min(start.UnixMicro(), t)
	}
	if !end.IsZero() {
		to = end.UnixMicro()
	}
	if to <= t {
		// Past a zone's last listed change, ZoneBounds ends a leap year a day early.
		to = t - floorMod(t, day) + day
	}
	return int64(seconds) * 1_000_000, from, to
}

// startsUnit reports whether a window starts at t, where the zone's offset may have just changed.
func (a Assigner) startsUnit(t int64) bool {
	before, _, _ := a.era(t - 1)
	after, _, _ := a.era(t)
	was, _ := a.unit.bounds(t - 1 + before)
	is, _ := a.unit.bounds(t + after)
	return was != is || a.unit < Day && is == t+after
}

func (a Assigner) unitStart(t int64) int64 {
	for {
		offset, from, _ := a.era(t)
		if start, _ := a.unit.bounds(t + offset); start-offset > from {
			return start - offset
		}
		if a.startsUnit(from) {
			return from
		}
		t = from - 1
	}
}

func (a Assigner) unitEnd(t int64) int64 {
	for {
		offset, _, to := a.era(t)
		if _, end := a.unit.bounds(t + offset); end-offset < to {
			return end - offset
		}
		if a.startsUnit(to) {
			return to
		}
		t = to
	}
}
