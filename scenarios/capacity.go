package scenarios

// PricesSpec is what hardware costs the user. Only a capacity search reads it.
type PricesSpec struct {
	Currency     string  `json:"currency" default:"USD" doc:"The word after each amount."`
	CoreMonth    float64 `json:"core_month" required:"true" min:"0" max:"1e12" doc:"A core of the server, for a month."`
	GiBMonth     float64 `json:"gib_month" min:"0" max:"1e12" doc:"A GiB of the server's memory, for a month."`
	OffloadMonth float64 `json:"offload_month" min:"0" max:"1e12" doc:"What the offload path costs in a month even when idle, such as storage and a queue."`
	OffloadHour  float64 `json:"offload_hour" min:"0" max:"1e12" doc:"An hour in which the offload path works on a snapshot or the job."`
}

// Peak is the highest rate of a profile, and 0 for a closed loop.
func (r Rate) Peak() float64 {
	peak := 0.0
	for _, s := range r.Segments {
		peak = max(peak, s.Rate, s.End())
	}
	return peak
}

// WithPeak scales the whole of a profile so that its highest rate is peak.
func (r Rate) WithPeak(peak float64) Rate {
	old := r.Peak()
	scaled := Rate{Segments: make([]Segment, len(r.Segments))}
	for i, s := range r.Segments {
		s.Rate = s.Rate / old * peak
		if s.To != nil {
			s.To = new(*s.To / old * peak)
		}
		scaled.Segments[i] = s
	}
	return scaled
}
