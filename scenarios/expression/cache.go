package expression

import "sync"

// Cache compiles each source once, however many columns, variants and sizes
// share it. Its zero value is empty, and it is safe for concurrent use.
type Cache struct {
	mu       sync.Mutex
	compiled map[string]*Expression
}

// Compile gives what the function of that name would.
func (c *Cache) Compile(source string, stream Stream) (*Expression, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	shared, ok := c.compiled[source]
	if !ok {
		var err error
		if shared, err = Compile(source, stream); err != nil {
			return nil, err
		}
		if c.compiled == nil {
			c.compiled = map[string]*Expression{}
		}
		c.compiled[source] = shared
	}
	own := *shared
	own.stream = stream
	return &own, nil
}
