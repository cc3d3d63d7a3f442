package scenarios

// SnapshotSpec is the daily export to the OLAP store.
type SnapshotSpec struct {
	Age Duration `json:"age" default:"3s" max:"24h" doc:"How much traffic passes between the snapshot and the job, for every variant alike."`
}

// OffloadSpec chooses the parts of the offload path.
type OffloadSpec struct{}
