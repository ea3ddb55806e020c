package rounds

import (
	"errors"
	"testing"
)

func TestRequestsShareTheRoundThatStartsAfterThem(t *testing.T) {
	q, failure := New(), errors.New("failure")
	first, second := q.Request(), q.Request()
	var during *Round
	_ = q.Run(func() error {
		if len(q.Wanted()) > 0 {
			t.Error("a round that has started is still wanted")
		}
		during = q.Request()
		return failure
	})
	if first != second || !errors.Is(first.Wait(), failure) {
		t.Error("the first two requests did not share the first round")
	}
	select {
	case <-during.Done():
		t.Fatal("a request was met by a round that had already started")
	default:
	}
	<-q.Wanted()
	if err := q.Run(func() error { return nil }); err != nil || during.Wait() != nil {
		t.Error("the second round did not succeed")
	}
}
