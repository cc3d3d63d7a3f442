package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Histograms count in tenths of a microsecond, up to a month: longer than any
// trial may last, so that no value is out of range.
const (
	tick    = 100 * time.Nanosecond
	longest = 31 * 24 * time.Hour
)

// Histogram is an HDR histogram of durations. It is not safe for concurrent use.
// One that was packed, or read from a file, can only be read.
type Histogram struct {
	// Only one of the two is set.
	hdr    *hdrhistogram.Histogram
	packed *hdrhistogram.PackedHistogram
}

// NewHistogram returns an empty histogram that is exact to the given number of
// significant digits. Three digits take 290 kB, two take 40 kB.
func NewHistogram(digits int) *Histogram {
	return &Histogram{hdr: hdrhistogram.New(1, int64(longest/tick), digits)}
}

// Packed returns the values so far in a form to keep, which takes a few bytes
// for each bucket in use.
func (h *Histogram) Packed() *Histogram {
	if h.packed != nil {
		return h
	}
	packed := hdrhistogram.NewPacked(h.hdr.LowestTrackableValue(), h.hdr.HighestTrackableValue(), int(h.hdr.SignificantFigures()))
	packed.MergeFrom(h.hdr)
	packed.Compact()
	return &Histogram{packed: packed}
}

// counts is what both forms can tell.
type counts interface {
	TotalCount() int64
	ValueAtPercentile(percentile float64) int64
}

func (h *Histogram) counts() counts {
	if h.packed != nil {
		return h.packed
	}
	return h.hdr
}

// Record adds one duration, which must lie between zero and a month.
func (h *Histogram) Record(d time.Duration) {
	if err := h.hdr.RecordValue(int64(d / tick)); err != nil {
		panic(fmt.Sprintf("recording %v: %v", d, err))
	}
}

// Merge adds all of other's values.
func (h *Histogram) Merge(other *Histogram) {
	if other.packed != nil {
		other.packed.MergeInto(h.hdr)
	} else {
		h.hdr.Merge(other.hdr)
	}
}

// Reset empties the histogram.
func (h *Histogram) Reset() { h.hdr.Reset() }

// Count is the number of values recorded.
func (h *Histogram) Count() int64 { return h.counts().TotalCount() }

// Quantile returns the duration that the share q, from 0 to 1, of the values do
// not exceed. It is meaningless when Count is zero.
func (h *Histogram) Quantile(q float64) time.Duration {
	return time.Duration(h.counts().ValueAtPercentile(q*100)) * tick
}

// CountAbove is the number of values longer than d.
func (h *Histogram) CountAbove(d time.Duration) int64 {
	var n int64
	for lowest, count := range h.Packed().packed.ForEachBucket {
		if lowest > int64(d/tick) {
			n += count
		}
	}
	return n
}

// MarshalJSON writes HdrHistogram's compressed V2 encoding as a string.
func (h *Histogram) MarshalJSON() ([]byte, error) {
	text, err := h.Packed().packed.Encode()
	if err != nil {
		return nil, err
	}
	return json.Marshal(string(text))
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (h *Histogram) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	packed, err := hdrhistogram.DecodePacked([]byte(text))
	if err != nil {
		return fmt.Errorf("damaged histogram: %w", err)
	}
	if packed.TotalCount() == math.MaxInt64 {
		return errors.New("damaged histogram: its counts overflow")
	}
	*h = Histogram{packed: packed}
	return nil
}

// Milliseconds converts a duration to the unit of latency metrics.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
