package predict

import "time"

// storage is a server's pages and files, and the threads that look after them.
type storage struct {
	// pool is nil when all the data is in memory.
	pool      *bufferPool
	pagesRead float64
	// segment is the rollback segment that the last transaction took.
	segment int64

	// purging is the CPU time that the purge is behind, in seconds, and garbage the pages that it must visit.
	purging float64
	garbage []int64
	// unwritten is the changed pages that were evicted and are not on disk yet.
	unwritten int64

	// owed is the bytes that bursts have yet to write, and stalled when the last lets go of the disk.
	owed    float64
	stalled time.Duration
}

func (w *world) newStorage() storage {
	s := storage{owed: w.random.Float64() * w.BurstBytes}
	if w.cached() < 1 {
		s.pool = newBufferPool(w.poolBytes/PageBytes-w.freePages(), w.layout.pages)
	}
	return s
}

// nap is how long InnoDB's purge rests when it has caught up, and a thread that finds no free page.
const nap = 10 * time.Millisecond

// touch reads a page from the disk unless it is in memory, in a thread of some weight.
func (s *server) touch(page int64, changes bool, weight float64) {
	missing, writeBack := s.pool.use(page, changes)
	if !missing {
		return
	}
	for s.unwritten > s.freePages() && !s.over {
		s.Pause(nap)
	}
	if writeBack {
		if s.unwritten++; s.unwritten == 1 {
			s.Spawn(s.clean)
		}
	}
	s.pagesRead++
	s.Pause(s.reads.admit(s.Now(), 1) + duration(s.Machine.Read.draw(s.random, 0)*s.slowness))
	s.dispatch()
	s.cpu.UseAt(weight, duration(s.Machine.ReadCPU*s.slowness))
}

func (s *server) touchUndo(weight float64) {
	if s.pool != nil {
		s.segment = (s.segment + 1) % rollbackSegments
		first := 2 * s.segment
		s.touch(first, true, weight)
		s.touch(first+1, true, weight)
	}
}

// Pages are written in groups, by innodb_write_io_threads threads.
const cleanGroup, cleanerThreads = 128, 4

// writePages writes a group of pages, through the doublewrite buffer first.
func (s *server) writePages(pages float64) {
	s.cpu.UseAt(cleanerThreads, duration(pages*s.Machine.WriteCPU*s.slowness))
	s.Pause(s.writes.admit(s.Now(), pages+1))
}

// clean writes evicted pages back.
func (s *server) clean() {
	for s.Pause(nap); s.unwritten > 0 && !s.over; {
		pages := min(s.unwritten, cleanGroup)
		s.writePages(float64(pages))
		s.unwritten -= pages
	}
}

// maxGarbage bounds the pages that are remembered for a purge which falls ever further behind.
const maxGarbage = 1 << 18

// leaveGarbage gives the purge the work that a commit leaves.
func (s *server) leaveGarbage(seconds float64, pages []int64) {
	if seconds <= 0 {
		return
	}
	if s.purging == 0 {
		s.Spawn(s.purge)
	}
	if s.purging += seconds; len(s.garbage) < maxGarbage {
		s.garbage = append(s.garbage, pages...)
	}
}

// purge is one thread, which takes its share of the cores like any session.
func (s *server) purge() {
	const piece = 0.002
	for s.Pause(nap); s.purging > 0 && !s.over; {
		seconds := min(s.purging, piece)
		pages := s.garbage[:int(float64(len(s.garbage))*(seconds/s.purging))]
		s.garbage = s.garbage[len(pages):]
		for _, page := range pages {
			s.touch(page, true, 1)
		}
		s.cpu.Use(duration(seconds))
		s.purging -= seconds
	}
}

// owe adds to the next burst, and begins it once it is full.
func (s *server) owe(bytes float64) {
	before := s.owed
	if s.owed += bytes; before < s.BurstBytes && s.owed >= s.BurstBytes {
		s.Spawn(s.writeBursts)
	}
}

// writeBursts spends the cleaners' CPU time and disk operations, piece by piece.
// Some pieces hold up every writer, and between them the writers get on.
func (s *server) writeBursts() {
	// Half of the bytes go to the doublewrite buffer, in a few large operations.
	const groupBytes = 2 * cleanGroup * PageBytes
	for ; s.owed >= s.BurstBytes && !s.over; s.owed -= s.BurstBytes {
		for left := s.BurstBytes; left > 0 && !s.over; left -= groupBytes {
			bytes := min(left, groupBytes)
			s.writePages(bytes / 2 / PageBytes)
			if s.Machine.StallBytes == 0 {
				continue
			}
			for range int(bytes/s.Machine.StallBytes + s.random.Float64()) {
				s.stalled = s.Now() + duration(s.Machine.Stall.draw(s.random, 0)*s.slowness)
				s.Pause(s.stalled - s.Now() + StallGap)
			}
		}
	}
}

// StallGap is the pause of the session that measures stalls, and so the least time between two.
const StallGap = 2 * time.Millisecond

func (s *server) awaitBurst() { s.Pause(s.stalled - s.Now()) }
