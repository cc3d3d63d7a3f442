package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/contend-lab/contend/containers/proc"
)

// load compares three ways of loading with "sysbench prepare". Server and
// client share all the cores.
func (b *bench) load(ctx context.Context) error {
	s, err := b.start(ctx, len(proc.Cores()))
	if err != nil {
		return err
	}
	defer s.close()
	loaded := func(database string) error {
		whole := "SELECT COUNT(*) FROM " + database + ".sbtest1 WHERE LENGTH(c) = 119 AND LENGTH(pad) = 59"
		if err := s.expect(ctx, b.size, whole); err != nil {
			return err
		}
		if err := s.expect(ctx, b.size, "SELECT SUM(1) FROM "+database+".sbtest1 FORCE INDEX (k_1) WHERE k > 0"); err != nil {
			return err
		}
		return s.drop(ctx, database)
	}
	var sysbench, infile, inserts, own, ownWait float64
	prepare := func() error {
		if _, err := s.db.ExecContext(ctx, "CREATE DATABASE sbtest"); err != nil {
			return err
		}
		done, err := s.sysbench(ctx, "sbtest", b.size, "oltp_read_write", "prepare")
		if sysbench = done.seconds; err != nil {
			return err
		}
		return loaded("sbtest")
	}
	loadWith := func(localInfile bool, seconds *float64) func() error {
		return func() error {
			if _, err := s.db.ExecContext(ctx, fmt.Sprint("SET GLOBAL local_infile = ", localInfile)); err != nil {
				return err
			}
			database, done, err := s.load(ctx, "idle", b.size)
			if *seconds = done.seconds; err != nil {
				return err
			}
			return loaded(database)
		}
	}
	// No command loads a server of contend's and does nothing else. The load, like
	// sysbench's, runs from the first statement to the last, and a run logs its time.
	// The wait is what the run takes longer for not finding its data in the cache: also
	// starting a server for the load, and flushing and stopping it afterwards.
	ownCache, seed := place{env: []string{"CONTEND_CACHE=" + b.path("cache")}}, 0
	loadOwn := func() error {
		seed++
		var runs [2]finished
		for i := range runs {
			var err error
			if _, runs[i], err = b.trial(ctx, ownCache, "idle", b.size, fmt.Sprint("seed=", seed)); err != nil {
				return err
			}
		}
		ownWait = runs[0].seconds - runs[1].seconds
		var err error
		own, err = loadSeconds(runs[0].log)
		return err
	}
	// The first use of a cache makes an empty server's files, once for all data.
	if _, _, err := b.trial(ctx, ownCache, "idle", 1); err != nil {
		return err
	}
	add := func(name string, must, goal float64) *figure {
		return b.sheet.add(figure{name: name + " against sysbench prepare", unit: "s", must: must, goal: goal, speedup: true})
	}
	byInfile, byInserts, byOwn := add("load --dsn", 1.5, 2), add("load --dsn, local_infile off,", 1.5, 2), add("load of its own server", 2.5, 4)
	byOwnWait := add("the same with that server's start and stop,", 2.5, 4)
	return b.turns(func() {
		byInfile.compare(infile, sysbench)
		byInserts.compare(inserts, sysbench)
		byOwn.compare(own, sysbench)
		byOwnWait.compare(ownWait, sysbench)
	}, prepare, loadWith(true, &infile), loadWith(false, &inserts), loadOwn)
}

var loadedLine = regexp.MustCompile(`loaded and indexed in (\d+\.\d+) s`)

// loadSeconds reads a run's log.
func loadSeconds(log string) (float64, error) {
	match := loadedLine.FindStringSubmatch(log)
	if match == nil {
		return 0, fmt.Errorf("the run logged no load:\n%s", log)
	}
	return strconv.ParseFloat(match[1], 64)
}

// archive moves three rows in ten to another table, a thousand to a commit.
// Server and client share all the cores.
func (b *bench) archive(ctx context.Context) error {
	s, err := b.start(ctx, len(proc.Cores()))
	if err != nil {
		return err
	}
	defer s.close()
	moved := b.size * 3 / 10
	var ours, theirs float64
	job := func() error {
		m, _, err := b.trial(ctx, s.clients, "archive", b.size)
		if ours = m["job.seconds"]; err == nil && m["job.keys"] != float64(moved) {
			err = fmt.Errorf("the job took %v keys, want %d", m["job.keys"], moved)
		}
		return err
	}
	archiver := func() error {
		database, _, err := s.load(ctx, "archive", b.size)
		if err != nil {
			return err
		}
		// A trial starts on a warm buffer pool, and so does this.
		if err := s.expect(ctx, b.size, "SELECT SUM(1) FROM "+database+".sbtest1 FORCE INDEX (PRIMARY)"); err != nil {
			return err
		}
		table := "F=" + b.path("my.cnf") + ",L=1,D=" + database + ",t="
		done, err := b.exec(ctx, s.clients, "pt-archiver", "--source", table+"sbtest1", "--dest", table+"archive", "--where", "id % 10 < 3",
			"--bulk-insert", "--bulk-delete", "--limit", "1000", "--commit-each", "--nosafe-auto-increment", "--no-check-charset", "--no-version-check")
		if theirs = done.seconds; err != nil {
			return err
		}
		return errors.Join(s.expect(ctx, moved, "SELECT COUNT(*) FROM "+database+".archive"),
			s.expect(ctx, b.size-moved, "SELECT COUNT(*) FROM "+database+".sbtest1"), s.drop(ctx, database))
	}
	f := b.sheet.add(figure{name: "archiving 30% against pt-archiver", unit: "s", must: 2, goal: 4, speedup: true})
	return b.turns(func() { f.compare(ours, theirs) }, job, archiver)
}
