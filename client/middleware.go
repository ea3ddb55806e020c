package client

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"
)

// Middleware wraps a handler. Layers compose: the headers describe the tightest.
type Middleware = func(http.Handler) http.Handler

// Limit returns middleware that holds each key to a limit. The name stands in the
// response headers, and with a colon before each key. A request with no key gets 400.
func (c *Client) Limit(name string, limit Limit, key KeyFunc) Middleware {
	return c.Guard(func(r *http.Request) (Decision, error) {
		id := key(r)
		if id == "" {
			return refused, RequestError("the request has no key for the limit " + name)
		}
		d, err := c.Allow(r.Context(), name+":"+id, limit)
		d.Rule = name
		return d, err
	})
}

// Enforce returns middleware that checks each request's fields against Sluice's policy.
func (c *Client) Enforce(fields func(*http.Request) Fields) Middleware {
	return c.Guard(func(r *http.Request) (Decision, error) { return c.Check(r.Context(), fields(r)) })
}

// Guard returns middleware that acts on any decision, such as one with a cost.
//
// It sets the rate-limit headers, and answers 429 to a denial. It answers 503 to
// ErrUnavailable and above the ceiling, 400 to a RequestError, and 500 to any
// other error.
func (c *Client) Guard(decide func(*http.Request) (Decision, error)) Middleware {
	var loggedAt atomic.Int64
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			d, err := decide(r)
			if err != nil {
				c.refuse(w, r, err, &loggedAt)
				return
			}
			switch d.SetHeaders(w.Header()); {
			case d.Limited:
				respond(w, http.StatusTooManyRequests)
			case d.Source == Fallback && r.Context().Value(underCeiling{c}) == nil:
				c.serveUnderCeiling(next, w, r)
			default:
				next.ServeHTTP(w, r)
			}
		})
	}
}

// underCeiling marks a request that an outer layer has counted already.
type underCeiling struct{ *Client }

// serveUnderCeiling bounds the load of an outage, in which every key has a share
// of its own and nothing limits their sum.
func (c *Client) serveUnderCeiling(next http.Handler, w http.ResponseWriter, r *http.Request) {
	inFlight := c.counts.unchecked.Add(1)
	defer c.counts.unchecked.Add(-1)
	if inFlight > int64(c.ceiling) {
		c.counts.shed.Add(1)
		respond(w, http.StatusServiceUnavailable)
		return
	}
	next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), underCeiling{c}, true)))
}

func (c *Client) refuse(w http.ResponseWriter, r *http.Request, err error, loggedAt *atomic.Int64) {
	if problem, ok := errors.AsType[RequestError](err); ok {
		http.Error(w, string(problem), http.StatusBadRequest)
		return
	}
	if errors.Is(err, ErrUnavailable) || errors.Is(err, ErrClosed) || r.Context().Err() != nil {
		respond(w, http.StatusServiceUnavailable)
		return
	}
	if now, last := c.now(), loggedAt.Load(); now-last >= int64(time.Second) && loggedAt.CompareAndSwap(last, now) {
		c.log.Error("cannot check a request's limit", "error", err)
	}
	respond(w, http.StatusInternalServerError)
}

func respond(w http.ResponseWriter, status int) {
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	http.Error(w, http.StatusText(status), status)
}
