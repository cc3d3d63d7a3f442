package probe

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/internal/variables"
)

const (
	statusQuery = `SHOW GLOBAL STATUS WHERE Variable_name IN ('Uptime', 'Bytes_received', 'Bytes_sent',
		'Innodb_rows_read', 'Rows_read', 'Innodb_row_lock_waits', 'Innodb_row_lock_time', 'Innodb_deadlocks',
		'Innodb_history_list_length', 'Innodb_buffer_pool_pages_dirty', 'Innodb_buffer_pool_pages_total',
		'Innodb_buffer_pool_pages_flushed')`
	// A counter that is switched off reads zero, which must not pass for a measurement.
	metricsQuery = `SELECT name, count FROM information_schema.innodb_metrics
		WHERE name IN ('lock_deadlocks', 'lock_timeouts', 'trx_rseg_history_len') AND `
)

// session is the probe's one connection, and what it remembers between readings.
type session struct {
	db      *sql.DB
	conn    *sql.Conn
	now     func() float64
	mariaDB bool
	load    *load
	// ownBytes is the probe's own traffic, which the server's counters include.
	ownBytes atomic.Int64

	noMetrics bool
	last      state
	history   reading
}

// state is the server's gauges. History is negative when it cannot be read.
type state struct {
	uptime, history            float64
	dirtyPages, pages, flushed float64
}

func connect(ctx context.Context, server containers.Server, now func() float64) (*session, error) {
	config, err := server.Direct().Config()
	if err != nil {
		return nil, err
	}
	s := &session{now: now, mariaDB: server.Facts().MariaDB}
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{}).DialContext(ctx, network, address)
		return countedConn{conn, &s.ownBytes}, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	s.db = sql.OpenDB(connector)
	if s.conn, err = s.db.Conn(ctx); err == nil {
		s.load, err = newLoad(ctx, s.conn, server.Facts().Owned, now)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) close() {
	if s.conn != nil {
		s.conn.Close()
	}
	s.db.Close()
}

// readCounters fills in the part of a sample that the server counts itself.
func (s *session) readCounters(ctx context.Context, into *sample) (state, error) {
	ownBytes := float64(s.ownBytes.Load())
	values, err := variables.Query(ctx, s.conn, statusQuery)
	if err != nil {
		return state{}, err
	}
	at := s.now()
	if err := s.addMetrics(ctx, values); err != nil {
		return state{}, err
	}
	// first reads the first of the names that this server has.
	first := func(names ...string) reading {
		for _, name := range names {
			if total, err := strconv.ParseFloat(values[name], 64); err == nil {
				return reading{at, total, true}
			}
		}
		return reading{}
	}
	into[netBytes] = first("bytes_sent")
	into[netBytes].total += first("bytes_received").total - ownBytes
	into[deadlocks] = first("lock_deadlocks", "innodb_deadlocks")
	into[lockTimeouts] = first("lock_timeouts")
	into[lockWaits] = first("innodb_row_lock_waits")
	into[lockWaitSeconds] = first("innodb_row_lock_time")
	into[lockWaitSeconds].total /= 1000
	if into[rowsRead] = first("innodb_rows_read"); !into[rowsRead].ok {
		// Later MariaDB counts only rows of all engines, performance_schema's among them.
		own, err := variables.Query(ctx, s.conn, "SHOW SESSION STATUS LIKE 'Rows_read'")
		if err != nil {
			return state{}, err
		}
		ownRows, _ := strconv.ParseFloat(own["rows_read"], 64)
		into[rowsRead] = first("rows_read")
		into[rowsRead].total -= ownRows
	}

	current := state{
		uptime: first("uptime").total, history: -1,
		dirtyPages: first("innodb_buffer_pool_pages_dirty").total,
		pages:      first("innodb_buffer_pool_pages_total").total,
		flushed:    first("innodb_buffer_pool_pages_flushed").total,
	}
	// A proxy can keep our connection open while the server behind it restarts.
	if current.uptime < s.last.uptime-1 {
		return state{}, ErrRestarted
	}
	if length := first("trx_rseg_history_len", "innodb_history_list_length"); length.ok {
		current.history = length.total
		if s.history.ok {
			s.history.total += (at - s.history.at) * (s.last.history + current.history) / 2
		}
		s.history.at, s.history.ok = at, true
		into[historySeconds] = s.history
	}
	s.last = current
	return current, nil
}

func (s *session) addMetrics(ctx context.Context, values variables.Values) error {
	if s.noMetrics {
		return nil
	}
	enabled := "status = 'enabled'"
	if s.mariaDB {
		enabled = "enabled"
	}
	metrics, err := variables.Query(ctx, s.conn, metricsQuery+enabled)
	if s.noMetrics = refused(err); s.noMetrics {
		return nil
	}
	maps.Copy(values, metrics)
	return err
}

// readBinlogs returns the size of each binary log, or nil if they cannot be listed.
func (s *session) readBinlogs(ctx context.Context) (map[string]float64, error) {
	sizes := map[string]float64{}
	err := variables.Rows(ctx, s.conn, "SHOW BINARY LOGS", func(row []string) {
		sizes[row[0]], _ = strconv.ParseFloat(row[1], 64)
	})
	if refused(err) {
		return nil, nil
	}
	return sizes, err
}

// refused says that the server will not tell this user that, or has no such thing.
func refused(err error) bool {
	const (
		databaseDenied, unknownColumn, unknownTable = 1044, 1054, 1109
		tableDenied, columnDenied, noSuchTable      = 1142, 1143, 1146
		needsPrivilege, noBinlog                    = 1227, 1381
	)
	answer, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains([]uint16{
		databaseDenied, unknownColumn, unknownTable, tableDenied, columnDenied, noSuchTable, needsPrivilege, noBinlog,
	}, answer.Number)
}

type countedConn struct {
	net.Conn
	bytes *atomic.Int64
}

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}

func (c countedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.bytes.Add(int64(n))
	return n, err
}
