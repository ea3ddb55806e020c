package web

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// guard lets a request through to the backend if its caller may use the server,
// and is not a page from another site.
func (s *Site) guard(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case s.config.NeedsCertificate && (r.TLS == nil || len(r.TLS.VerifiedChains) == 0):
			fail(w, http.StatusForbidden, "a client certificate is required")
		case s.mayBeRebound(r):
			fail(w, http.StatusForbidden, "without a password, the Host header must be localhost or a loopback address")
		case !s.hasToken(r) && isCrossOrigin(r):
			fail(w, http.StatusForbidden, "pages from other sites may not call this server")
		case s.admit(w, r):
			next(w, r)
		}
	})
}

// mayBeRebound spots a page whose own name has been pointed at this machine, which
// makes it same-origin. It could not know a password, nor pass for us under TLS.
func (s *Site) mayBeRebound(r *http.Request) bool {
	if !s.onLoopback || s.config.NeedsPassword || r.TLS != nil || r.Host == "" {
		return false
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	if strings.EqualFold(host, "localhost") {
		return false
	}
	ip, err := netip.ParseAddr(host)
	return err != nil || !ip.IsLoopback()
}

var crossOrigin = http.NewCrossOriginProtection()

// isCrossOrigin judges every request as a POST: here a GET charges, or tells secrets.
func isCrossOrigin(r *http.Request) bool {
	return crossOrigin.Check(&http.Request{Method: http.MethodPost, Header: r.Header, Host: r.Host, URL: r.URL}) != nil
}

// mayBeCrossOrigin reports whether a browser has left the origin unsaid. It does
// that for a GET over plain HTTP to any host but loopback, an <img>'s included.
func (s *Site) mayBeCrossOrigin(r *http.Request) bool {
	return r.Method != http.MethodPost && !s.hasToken(r) && strings.HasPrefix(r.UserAgent(), "Mozilla/") &&
		r.Header.Get("Sec-Fetch-Site") == "" && r.Header.Get("Origin") == ""
}

// hasToken reports whether the request stands or falls by a bearer token. Unlike
// Basic credentials, a browser never adds one by itself.
func (s *Site) hasToken(r *http.Request) bool {
	if !s.config.NeedsPassword {
		return false
	}
	_, found := bearerToken(r)
	return found
}

func bearerToken(r *http.Request) (token string, found bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimLeft(token, " "), strings.EqualFold(scheme, "Bearer")
}

// admit waits for the backend and checks the password. It replies if either fails.
func (s *Site) admit(w http.ResponseWriter, r *http.Request) bool {
	if !s.config.NeedsPassword && !s.loading() {
		return true
	}
	ctx, cancel := context.WithTimeout(r.Context(), queueTimeout)
	defer cancel()
	select {
	case <-s.attached:
	case <-ctx.Done():
		fail(w, http.StatusServiceUnavailable, "the server is loading")
		return false
	}
	if s.config.NeedsPassword && !s.hasPassword(ctx, r) {
		w.Header().Set("WWW-Authenticate", `Basic realm="Sluice", charset="UTF-8"`)
		fail(w, http.StatusUnauthorized, "the password is missing or wrong; give it by Basic or Bearer authentication")
		return false
	}
	return true
}

func (s *Site) hasPassword(ctx context.Context, r *http.Request) bool {
	user, password, given := r.BasicAuth()
	if !given {
		password, given = bearerToken(r)
	}
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // callers that have none take turns together
	var address net.Addr
	if from.IsValid() {
		address = net.TCPAddrFromAddrPort(from)
	}
	return given && s.backend.Admits(ctx, address, cmp.Or(user, "default"), password)
}

func fail(w http.ResponseWriter, status int, message string) {
	respond(w, status, struct {
		Error string `json:"error"`
	}{message})
}

func respond[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header()["Content-Type"] = jsonType
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}
