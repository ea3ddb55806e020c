// Package rounds lets many goroutines share one round of a background job, as
// in a group commit. It imports nothing else from Sluice.
package rounds

import "sync"

// Round is one run of the job.
type Round struct {
	done chan struct{}
	err  error
}

// Done is closed when the round has ended.
func (r *Round) Done() <-chan struct{} { return r.done }

// Wait returns the round's outcome.
func (r *Round) Wait() error {
	<-r.done
	return r.err
}

// Queue gathers the requests for a job's next round.
type Queue struct {
	mu     sync.Mutex
	next   *Round
	wanted chan struct{}
}

// New returns a queue with no requests.
func New() *Queue {
	return &Queue{next: &Round{done: make(chan struct{})}, wanted: make(chan struct{}, 1)}
}

// Request returns a round that starts after this call.
func (q *Queue) Request() *Round {
	q.mu.Lock()
	defer q.mu.Unlock()
	select {
	case q.wanted <- struct{}{}:
	default:
	}
	return q.next
}

// Wanted tells the job's goroutine that it should call Run.
func (q *Queue) Wanted() <-chan struct{} { return q.wanted }

// Run runs a round for everyone who has asked so far.
func (q *Queue) Run(job func() error) error {
	q.mu.Lock()
	r := q.next
	q.next = &Round{done: make(chan struct{})}
	select {
	case <-q.wanted:
	default:
	}
	q.mu.Unlock()

	defer close(r.done)
	r.err = job()
	return r.err
}
