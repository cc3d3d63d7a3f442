package owned

import "github.com/contend-lab/contend/containers"

// CallEveryDiskFull stands in for filling a disk, which needs a mount of one's own.
func CallEveryDiskFull(backend containers.Backend) { backend.(*Backend).fullDisk = 1 << 62 }
