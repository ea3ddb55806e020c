package web

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/headers"
	"github.com/sluice/sluice/server"
)

// decision is RL.CHECK's reply, with its times in milliseconds.
type decision struct {
	Limited    bool   `json:"limited"`
	Limit      int64  `json:"limit"`
	Remaining  int64  `json:"remaining"`
	RetryAfter int64  `json:"retry_after_ms"`
	ResetAfter int64  `json:"reset_after_ms"`
	Rule       string `json:"rule"`
}

// check is /v1/check.
func (s *Site) check(w http.ResponseWriter, r *http.Request) {
	if s.mayBeCrossOrigin(r) {
		fail(w, http.StatusForbidden, "this GET may come from another site's page; use POST, or a User-Agent that is not a browser's")
		return
	}
	s.ballast.hold()
	request, err := readRequest(r)
	if err != nil {
		fail(w, statusOfUnreadable(err), err.Error())
		return
	}
	v, err := s.backend.Check(request.fields, request.cost)
	if _, bad := errors.AsType[server.BadRequest](err); bad {
		fail(w, http.StatusBadRequest, strings.TrimPrefix(err.Error(), "ERR "))
		return
	}
	if err != nil {
		fail(w, http.StatusServiceUnavailable, strings.TrimPrefix(err.Error(), "ERR "))
		return
	}
	status, body := http.StatusOK, decision{Limit: -1, Remaining: -1, RetryAfter: -1}
	if v.Rule != "" {
		f := v.Decision.Fields(time.Millisecond)
		body = decision{Limited: v.Decision.Limited, Limit: f[1], Remaining: f[2], RetryAfter: f[3], ResetAfter: f[4], Rule: v.Rule}
		headers.Set(w.Header(), v.Rule, &v.Limit, &v.Decision)
	}
	if body.Limited {
		status = http.StatusTooManyRequests
	}
	respond(w, status, body)
}

func statusOfUnreadable(err error) int {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return http.StatusRequestEntityTooLarge
	}
	if errors.Is(err, errMediaType) {
		return http.StatusUnsupportedMediaType
	}
	return http.StatusBadRequest
}
