package engine

import (
	"fmt"
	"maps"
	"slices"
)

// unwritten is true of every edit that takes a sink away from its rows.
const unwritten = "stop the old replicas with SIGTERM, which writes all that waits for it"

func (j *judge) warn(format string, args ...any) {
	j.Warnings = append(j.Warnings, fmt.Sprintf(format, args...))
}

// surroundings judges the edits outside the queries.
func (j *judge) surroundings() {
	if j.was.Zone != j.now.Zone {
		j.warn("timezone was %s and is now %s: times without a zone, dates and hours change their meaning from now on", j.was.Zone, j.now.Zone)
	}
	for i := range j.Plan.Sources {
		j.source(i)
	}
	for _, name := range slices.Sorted(maps.Keys(j.was.Sources)) {
		if _, kept := j.now.Sources[name]; !kept {
			j.warn("source %s is gone; its positions stay stored under that name", name)
		}
	}
	for _, k := range j.Plan.Sinks {
		j.sink(k.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(j.was.Sinks)) {
		if _, kept := j.now.Sinks[name]; !kept {
			j.warn("sink %s is gone: %s; after a crash those rows are dropped", name, unwritten)
		}
	}
}

func (j *judge) source(i int) {
	name := j.Plan.Sources[i].Name
	was, known := j.was.Sources[name]
	now := j.now.Sources[name]
	for _, task := range tasksOf(j.stored, name) {
		if topics := j.described(i).Topics; topics != nil && !slices.Contains(topics, task.Partition.Topic) {
			j.Review.Sources = append(j.Review.Sources, Verdict{
				Name: name, Outcome: Refused, Command: j.command("seek", "--source", name, "--to", seekAvailable, "--yes"),
				Reason: fmt.Sprintf("has a position in topic %s, and the pipeline no longer names it, so the rest of that is lost input", task.Partition.Topic),
			})
			break
		}
	}
	if !known {
		j.newSource(name)
		return
	}
	if was.Input != now.Input {
		j.warn("source %s read %s and now reads %s: what is new to it is read from the start, whatever start says, and may be late; "+
			"a partition that it no longer finds stops the pipeline as lost input", name, was.Input, now.Input)
	}
	if was.Format != now.Format {
		j.warn("source %s had the format %s and now has %s, also for the records that were written before and are not read yet", name, was.Format, now.Format)
	}
	for _, column := range retyped(was, now) {
		j.warn("column %s of source %s was %s and is now %s", column, name, was.Columns[column], now.Columns[column])
	}
	switch {
	case was.EventTime == "" || now.EventTime == "":
	case !alike(was.EventTime, now.EventTime):
		j.warn("the event time of source %s was %s and is now %s: its watermarks stay where the old one left them, so earlier rows are late",
			name, readable(was.EventTime), readable(now.EventTime))
	case was.Policy != now.Policy:
		j.warn("the watermark of source %s was %s and is now %s: it never moves back, so closed windows stay closed, and a shorter delay makes more rows late",
			name, was.Policy, now.Policy)
	}
}

func (j *judge) newSource(name string) {
	if slices.Contains(j.stored.Sources, name) {
		j.warn("source %s is back, and goes on from the positions that it had", name)
		return
	}
	for _, old := range slices.Sorted(maps.Keys(j.was.Sources)) {
		if _, kept := j.now.Sources[old]; !kept && j.was.Sources[old].Input == j.now.Sources[name].Input {
			j.warn("source %s reads what %s did, and positions go by the name: it begins at its start setting, so the sinks may get its records again", name, old)
			return
		}
	}
	j.warn("source %s is new, and begins at its start setting", name)
}

func (j *judge) sink(name string) {
	was, known := j.was.Sinks[name]
	now := j.now.Sinks[name]
	switch {
	case !known:
		j.warn("sink %s is new, and gets only the rows from now on", name)
	case !alike(was.Target, now.Target):
		j.warn("sink %s wrote to %s and now writes to %s, which gets only the rows from now on: %s; "+
			"after a crash, run the old pipeline once more to publish its files", name, readable(was.Target), readable(now.Target), unwritten)
	}
	switch {
	case !known:
	case was.From != now.From:
		j.warn("sink %s read %s and now reads %s: %s; after a crash those rows are dropped, or fitted to the new columns", name, was.From, now.From, unwritten)
	case !alike(was.Columns, now.Columns):
		j.warn("sink %s had the columns (%s) and now has (%s): a table that exists must be altered to match", name, readable(was.Columns), readable(now.Columns))
	}
}
