package scenarios

import (
	"strings"
	"testing"
)

func TestGuardsAndCuresThatCannotWorkAreRefused(t *testing.T) {
	const (
		buffer = "traffic.write_behind.every=1s"
		write  = `traffic.transactions.pay.steps=[{sql: "UPDATE accounts SET fee = fee + :request WHERE id = :id", behind: `
		claim  = "job.fail_fast.claim=SELECT id FROM accounts"
	)
	for want, settings := range map[string][]string{
		"job.stage.1.guard: a guard under stage": {`job.stage=[{sql: "DELETE FROM t", guard: true}]`},
		"keep one of the two":                    {`job.steps=[{sql: DO 1, guard: true}, {sql: DO 2, rejected: affected}]`},
		"would lock rows outside the batch":      {claim},
		"FOR UPDATE SKIP LOCKED is added":        {claim + " WHERE id IN (:keys) for update"},
		"want a SELECT of the keys":              {"job.fail_fast.claim=DO :keys"},
		"must START TRANSACTION and COMMIT":      {`setup=["CREATE PROCEDURE p(own BOOL) BEGIN COMMIT; END"]`, "job.steps.1=CALL p(:own_transaction)"},
		"would end the transaction":              {`setup=["CREATE PROCEDURE p() BEGIN COMMIT; END"]`, "job.steps.1=CALL p()", "job.find_on=olap"},
		"no step uses it":                        {buffer},
		"add `write_behind: {every: 200ms}`":     {write + "{key: id, sum: request}}]"},
		"say what becomes of :request":           {buffer, write + "{key: id}}]"},
		"the statement has no :fee":              {buffer, write + "{key: id, sum: [request, fee]}}]"},
		`"id" is listed twice`:                   {buffer, write + "{key: id, sum: [id, request]}}]"},
		`unknown name "affected"`:                {buffer, write + `{key: id, sum: request}}, "DO :affected"]`},
		"only an INSERT, UPDATE, DELETE":         {buffer, `traffic.transactions.pay.steps=[{sql: "SELECT :id", behind: {key: id}}]`},
	} {
		s, err := Parse("billing.yaml", []byte(billing(t)))
		if err == nil {
			_, err = s.Plan("plain", Choice{Set: settings})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", settings, err, want)
		}
	}
}
