package expression

import "testing"

func TestCachedExpressionsKeepTheirOwnStreams(t *testing.T) {
	const source = "uniform(1, 1000000000)"
	draw := func(e *Expression, err error) Value {
		if err != nil {
			t.Fatal(err)
		}
		v, err := e.Eval(NewScope(1, nil))
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
	var cache Cache
	first, err := cache.Compile(source, NewStream("a"))
	b := draw(cache.Compile(source, NewStream("b")))
	if a := draw(first, err); a == b || a != draw(Compile(source, NewStream("a"))) || b != draw(Compile(source, NewStream("b"))) {
		t.Errorf("got %v and %v", a, b)
	}
}
