package mysql

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/servertest"
	"github.com/contend-lab/contend/scenarios"
)

// eachWay runs a test for each way in which rows reach a server. The test gets an empty database from each call of fresh.
func eachWay(t *testing.T, test func(t *testing.T, fresh func() containers.Server)) {
	for _, version := range []string{"8.4", "mariadb"} {
		for way, settings := range map[string]string{
			"file":        "local_infile = ON",
			"prepared":    "local_infile = OFF",
			"lenient":     "local_infile = OFF, GLOBAL sql_mode = ''",
			"no prepared": "local_infile = OFF, GLOBAL max_prepared_stmt_count = 0",
		} {
			t.Run(version+" "+way, func(t *testing.T) {
				fresh := func() containers.Server { return servertest.SharedVersion(t, version) }
				db := servertest.Open(t, fresh().Direct())
				servertest.Exec(t, db, "SET GLOBAL "+settings)
				defer servertest.Exec(t, db, "SET GLOBAL local_infile = ON, GLOBAL sql_mode = DEFAULT, GLOBAL max_prepared_stmt_count = 1000000")
				test(t, fresh)
			})
		}
	}
}

func TestLoadedValuesComeBackWhole(t *testing.T) {
	type values = []scenarios.Value
	eachWay(t, func(t *testing.T, fresh func() containers.Server) {
		server := fresh()
		if err := load(t, server, planWith(t)); err != nil {
			t.Fatal(err)
		}
		// These queries are prepared too, where the server allows it.
		_, c := connect(t.Context(), t, server)
		for query, want := range map[string]values{
			"SELECT id, `text`, latin, raw, price, flags, yes, day, JSON_EXTRACT(doc, '$'), nothing, kind, twice, other FROM things WHERE id = 2": {
				2, awkward, "é", []byte("\t\\"), scenarios.Decimal("12.30"), 5, 1, "2027-02-01", `{"k": [1, 2]}`, nil, "b", 4, "none",
			},
			"SELECT * FROM `déjà` WHERE id = 500":                           {500, awkward, "😀😀", "", scenarios.Decimal("12.30"), 0.5, "2027-02-01 10:00:00", "é", nil},
			"SELECT flags FROM things WHERE id = 1":                         {uint64(math.MaxUint64)},
			"SELECT COUNT(*), SUM(id), COUNT(DISTINCT `größe`) FROM `déjà`": {500, scenarios.Decimal("125250"), 1},
		} {
			reply, err := c.Exec(own("test", query), nil)
			if diff := cmp.Diff(want, reply.First); err != nil || diff != "" {
				t.Error(query, err, diff)
			}
		}
	})
}

func TestRowsThatDoNotFitAreRefused(t *testing.T) {
	eachWay(t, func(t *testing.T, fresh func() containers.Server) {
		for setting, want := range map[string]string{
			"tables.parts.columns.id=1":            "Duplicate entry '1'",
			"tables.things.columns.flags=1.5":      "'1.5'",
			"tables.déjà.columns.moment=nil":       "columns.moment: gives NULL in row 1",
			"tables.parts.columns.n=nil":           "'n'",
			"tables.things.columns.latin=text(99)": "column 'latin'",
			`tables.déjà.columns.two="'😀😀😀'"`:      "column 'two'",
			`tables.déjà.columns.price="'dear'"`:   "price",
		} {
			err := load(t, fresh(), planWith(t, setting))
			if _, placed := errors.AsType[*scenarios.Error](err); !placed || !strings.Contains(err.Error(), want) {
				t.Errorf("%s\ngot  %v\nwant %s", setting, err, want)
			}
		}
	})
}

func TestInsertsOfLongRowsStayUnderThePacketLimit(t *testing.T) {
	db := servertest.Open(t, servertest.Shared(t).Direct())
	servertest.Exec(t, db, "SET GLOBAL local_infile = OFF, GLOBAL max_allowed_packet = 1048576")
	defer servertest.Exec(t, db, "SET GLOBAL local_infile = ON, GLOBAL max_allowed_packet = DEFAULT")
	long := func(length string) error {
		return load(t, servertest.Shared(t), planWith(t, "tables.parts.ddl=CREATE TABLE parts (thing INT, n LONGTEXT)", "tables.parts.columns.n=text("+length+")"))
	}
	if err := long("600_000"); err != nil {
		t.Error(err)
	}
	if err := long("1_100_000"); err == nil || !strings.Contains(err.Error(), "max_allowed_packet") {
		t.Errorf("a row over the limit gave %v", err)
	}
}

func TestParallelLoadNumbersRowsAndKeepsIndexes(t *testing.T) {
	server := servertest.Shared(t)
	plan := planWith(t, "tables.parts.rows=45_000", "tables.things.rows=20_000", "tables.things.columns.doc=nil")
	if err := load(t, server, plan); err != nil {
		t.Fatal(err)
	}
	db := servertest.Open(t, server.Direct())
	got := servertest.Value[string](t, db, `SELECT CONCAT_WS(' ', COUNT(*), MAX(id), SUM(n = id), (SELECT GROUP_CONCAT(DISTINCT index_name ORDER BY index_name)
		FROM information_schema.statistics WHERE table_schema = DATABASE())) FROM parts`)
	if want := "45000 45000 45000 by_day,by_n,by_thing,PRIMARY"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if fits, err := Warm(t.Context(), server.Direct(), plan); !fits || err != nil {
		t.Errorf("Warm: %v, %v", fits, err)
	}
}
