package web

import (
	"io"
	"net/http"
)

func (s *Site) alive(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "ok\n") // the caller has gone
}

func (s *Site) ready(w http.ResponseWriter, r *http.Request) {
	switch {
	case s.draining.Load():
		http.Error(w, "draining", http.StatusServiceUnavailable)
	case s.loading():
		http.Error(w, "loading", http.StatusServiceUnavailable)
	case !s.backend.Ready():
		http.Error(w, "joining", http.StatusServiceUnavailable)
	default:
		s.alive(w, r)
	}
}

func (s *Site) loading() bool {
	select {
	case <-s.attached:
		return false
	default:
		return true
	}
}
