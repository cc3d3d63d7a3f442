package locktable

// queues is a hash table that is chained through its entries, and reuses them.
// Nearly every lock opens and closes one, and a map took a fifth of a simulation's time.
type queues struct {
	buckets []*queue
	count   int
	spare   *queue
}

// bucket keeps neighbouring keys together, as a batch takes them.
func (h *queues) bucket(key uint64) **queue {
	return &h.buckets[(key+key>>10+key>>20+key>>40)&uint64(len(h.buckets)-1)]
}

func (h *queues) find(key uint64) *queue {
	q := *h.bucket(key)
	for q != nil && q.key != key {
		q = q.next
	}
	return q
}

// open adds an empty queue for a key that has none.
func (h *queues) open(key uint64) *queue {
	if h.count++; 2*h.count > len(h.buckets) {
		h.grow()
	}
	q := h.spare
	if q == nil {
		q = new(queue)
		q.granted = q.room[:0]
	}
	h.spare, q.key = q.next, key
	h.link(q)
	return q
}

func (h *queues) link(q *queue) {
	head := h.bucket(q.key)
	q.next, *head = *head, q
}

func (h *queues) grow() {
	old := h.buckets
	h.buckets = make([]*queue, 2*len(old))
	for _, q := range old {
		for q != nil {
			next := q.next
			h.link(q)
			q = next
		}
	}
}

func (h *queues) close(q *queue) {
	at := h.bucket(q.key)
	for *at != q {
		at = &(*at).next
	}
	*at, q.next, h.spare = q.next, h.spare, q
	h.count--
}
