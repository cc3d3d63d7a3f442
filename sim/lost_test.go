package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/contend-lab/contend/containers/servertest"
)

func TestALostConnectionIsNamedAndNotTakenForARestart(t *testing.T) {
	for whose, victims := range map[string]string{"job": "other.id = job.id", "probe": "other.id <> job.id"} {
		c := newAnalyticsCase(t, "testdata/lost.yaml", "default")
		db := servertest.Open(t, c.server)
		go func() {
			var ids string
			for db.QueryRow(`SELECT GROUP_CONCAT(other.id) FROM information_schema.processlist job
				JOIN information_schema.processlist other USING (db) WHERE job.info LIKE '%to_be_killed' AND `+victims).Scan(&ids) != nil && t.Context().Err() == nil {
				time.Sleep(50 * time.Millisecond)
			}
			for id := range strings.SplitSeq(ids, ",") {
				_, _ = db.Exec("KILL " + id) // The trial's reason tells whether it worked.
			}
		}()
		trial := c.trial()
		want := fmt.Sprintf("the %s's connection was lost while the server stayed up", whose)
		if _, counted := trial.Metrics["traffic.offered"]; trial.Valid || !slices.Contains(trial.Invalid, want) || counted != (whose == "job") {
			t.Errorf("got %q with traffic counted %v, want %q", trial.Invalid, counted, want)
		}
	}
}
