package sim

import (
	"testing"

	"github.com/contend-lab/contend/offload"
)

func TestMain(m *testing.M) {
	offload.RunIfChild()
	m.Run()
}
