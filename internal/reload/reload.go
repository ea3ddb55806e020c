// Package reload keeps a value up to date with the files that it is read from.
// It imports nothing else from Sluice.
package reload

import (
	"log/slog"
	"sync"
	"time"
)

// maxAge is how long a reading is used before the files are read again.
const maxAge = time.Second

// New reads a value, and returns a function that gives its latest good reading.
// Reading by path, when the value is wanted, follows an editor's rename and a
// Kubernetes symlink swap as well as a plain save. What is the value's name in
// the log.
func New[T any](log *slog.Logger, what string, read func() (T, error)) (func() T, error) {
	value, err := read()
	if err != nil {
		return nil, err
	}
	var (
		mu      sync.Mutex
		readAt  = time.Now()
		failure string
	)
	return func() T {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(readAt) < maxAge {
			return value
		}
		readAt = time.Now()
		if fresh, err := read(); err == nil {
			value, failure = fresh, ""
		} else if err.Error() != failure {
			failure = err.Error()
			log.Error("cannot reload "+what+"; keeping the last good one", "error", err)
		}
		return value
	}, nil
}
