package engine

// entry is a place in a queue: a time on the clock, or an amount of service.
type entry struct {
	// place is its index in the queue plus one, and 0 outside it.
	place   int
	process *Process
	// fire, if set, says which process to resume in place of process.
	fire func() *Process
}

type slot struct {
	key float64
	// order breaks ties, first come first served.
	order uint64
	entry *entry
}

func (a slot) before(b slot) bool { return a.key < b.key || a.key == b.key && a.order < b.order }

// queue is a binary heap whose entries can be moved. It keeps keys inline, which
// container/heap cannot, because every event passes through it.
type queue struct {
	slots []slot
	added uint64
}

// set adds the entry, or moves it.
func (q *queue) set(e *entry, key float64) {
	if e.place == 0 {
		q.slots = append(q.slots, slot{})
		e.place = len(q.slots)
	}
	q.added++
	q.settle(e.place-1, slot{key, q.added, e})
}

func (q *queue) pop() slot {
	top, last := q.slots[0], q.slots[len(q.slots)-1]
	q.slots = q.slots[:len(q.slots)-1]
	if top.entry.place = 0; len(q.slots) > 0 {
		q.settle(0, last)
	}
	return top
}

// settle puts s where it belongs, starting from the free index i.
func (q *queue) settle(i int, s slot) {
	for i > 0 && s.before(q.slots[(i-1)/2]) {
		q.put(i, q.slots[(i-1)/2])
		i = (i - 1) / 2
	}
	for child := 2*i + 1; child < len(q.slots); child = 2*i + 1 {
		if child+1 < len(q.slots) && q.slots[child+1].before(q.slots[child]) {
			child++
		}
		if !q.slots[child].before(s) {
			break
		}
		q.put(i, q.slots[child])
		i = child
	}
	q.put(i, s)
}

func (q *queue) put(i int, s slot) { q.slots[i], s.entry.place = s, i+1 }
