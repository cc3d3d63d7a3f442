package scenarios

// ShardsSpec spreads the data over several servers.
type ShardsSpec struct {
	Count int `json:"count" required:"true" min:"1" max:"1024" doc:"How many servers."`
}

// Shards is the compiled ShardsSpec.
type Shards struct{ Count int }

// compileShards runs last, on a plan that is otherwise whole.
func (c *compiler) compileShards(spec ShardsSpec) *Shards { return &Shards{Count: spec.Count} }
