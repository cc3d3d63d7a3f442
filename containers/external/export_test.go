package external

import (
	"time"

	"github.com/contend-lab/contend/containers"
)

// SetPatience sets how long the backend's clean-up bears silence.
func SetPatience(b containers.Backend, patience time.Duration) {
	b.(*backend).admin.patience = patience
}
