package recommend

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"graphquota/internal/english"
	"graphquota/internal/observe/record"
)

// The area of a plot inside its axes, in SVG units. The template leaves margins around it.
const (
	plotWidth  = 440
	plotHeight = 130
	// minBar keeps a rare value in sight.
	minBar     = 1.5
	spreadBars = 60
)

// plot is a bar chart with the p99 and the limit marked on it.
type plot struct {
	Caption string
	// Within and Over are the SVG paths of the bars on either side of the limit.
	Within, Over string
	P99, Limit   mark
	// XTicks are along the bottom, and YTicks up the left.
	XTicks, YTicks []tick
}

// mark is a line across the plot.
type mark struct{ X1, Y1, X2, Y2 float64 }

type tick struct {
	At    float64
	Label string
}

// bars gathers the two paths of a plot.
type bars struct{ within, over strings.Builder }

func (b *bars) add(x, width, share float64, over bool) {
	path := &b.within
	if over {
		path = &b.over
	}
	height := max(min(share, 1)*plotHeight, minBar)
	fmt.Fprintf(path, "M%.1f %dv-%.1fh%.1fv%.1fz", x, plotHeight, height, max(width, minBar), height)
}

// highestDrawn is the greatest rate that is drawn. Higher ones are drawn there, or they would flatten the rest.
func (l Limit) highestDrawn() int64 {
	return roundUp(min(max(l.Peak, l.Limit+l.Limit/10+1), 2*l.Limit), 100)
}

func (l Limit) highestLabel() string {
	if l.Peak > l.highestDrawn() {
		return compact(l.highestDrawn()) + "+"
	}
	return compact(l.highestDrawn())
}

// timelinePlot draws the highest rate of each span of the recording, or returns nil if that was not kept.
func timelinePlot(l Limit, recording *record.Summary) *plot {
	peaks := l.series.peaks
	if len(peaks.peaks) == 0 {
		return nil
	}
	span := int64(l.per) << peaks.shift
	first, last := recording.From.UnixNano()/span, recording.To.UnixNano()/span
	width, highest := plotWidth/float64(last-first+1), float64(l.highestDrawn())
	var b bars
	for _, at := range slices.Sorted(maps.Keys(peaks.peaks)) {
		b.add(float64(at-first)*width, width, float64(peaks.peaks[at])/highest, peaks.peaks[at] > l.Limit)
	}
	level := func(rate int64) mark {
		y := plotHeight * (1 - float64(rate)/highest)
		return mark{0, y, plotWidth, y}
	}
	from, to := time.Unix(0, first*span).UTC(), time.Unix(0, (last+1)*span).UTC()
	layout := "Jan 2 15:04"
	if to.Sub(from) < time.Hour {
		layout = time.TimeOnly
	}
	return &plot{
		Caption: fmt.Sprintf("Highest %s per %s, over time (UTC)", l.Unit, l.Per),
		Within:  b.within.String(), Over: b.over.String(), P99: level(l.P99), Limit: level(l.Limit),
		XTicks: []tick{{0, from.Format(layout)}, {plotWidth / 2, from.Add(to.Sub(from) / 2).Format(layout)}, {plotWidth, to.Format(layout)}},
		YTicks: []tick{{plotHeight, "0"}, {level(l.highestDrawn() / 2).Y1, compact(l.highestDrawn() / 2)}, {0, l.highestLabel()}},
	}
}

// spreadPlot draws how many windows had each rate.
func spreadPlot(l Limit) *plot {
	highest := l.highestDrawn()
	barWidth := (highest + spreadBars - 1) / spreadBars
	// Bars are laid out from the limit, so that none has rates on both sides of it.
	offset := (barWidth - l.Limit%barWidth) % barWidth
	windows := make([]int64, spreadBars+2)
	for rate, times := range l.series.rates {
		windows[(min(rate, highest)-1+offset)/barWidth] += times
	}
	x := func(rate int64) float64 {
		return plotWidth * float64(min(max(rate, 0), highest)) / float64(highest)
	}
	most := slices.Max(windows)
	var b bars
	for i, n := range windows {
		if low := int64(i)*barWidth - offset; n > 0 {
			b.add(x(low), x(low+barWidth)-x(low)-1, float64(n)/float64(most), low >= l.Limit)
		}
	}
	upright := func(rate int64) mark { return mark{x(rate), 0, x(rate), plotHeight} }
	return &plot{
		Caption: fmt.Sprintf("Number of windows, by %s per %s", l.Unit, l.Per),
		Within:  b.within.String(), Over: b.over.String(), P99: upright(l.P99), Limit: upright(l.Limit),
		XTicks: []tick{{0, "0"}, {x(highest / 2), compact(highest / 2)}, {plotWidth, l.highestLabel()}},
		YTicks: []tick{{plotHeight, "0"}, {0, compact(most)}},
	}
}

// compact is short enough for an axis.
func compact(n int64) string {
	if n < 1_000_000 {
		return english.Number(n)
	}
	value, suffixes := float64(n)/1e6, "MGTP"
	for ; value >= 1000 && len(suffixes) > 1; suffixes = suffixes[1:] {
		value /= 1000
	}
	return fmt.Sprintf("%.3g%c", value, suffixes[0])
}
