package transfer

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// AnyDB is the database of an Endpoint whose URL names none.
const AnyDB = -1

// Endpoint says how to reach a server, or any node of a cluster.
type Endpoint struct {
	Addr           string
	User, Password string
	DB             int
	TLS            *tls.Config // nil for plain TCP
}

// errURL quotes nothing: in a URL that cannot be read, any part may be the password.
var errURL = errors.New("not host:port or redis[s]://[[user]:password@]host[:port][/db]; " +
	"in a password, characters such as / ? # % must be percent-encoded")

// ParseEndpoint reads a URL or a bare host:port. The password serves if the URL
// has none, and the TLS settings if it is rediss://.
func ParseEndpoint(text, password string, secure *tls.Config) (Endpoint, error) {
	if !strings.Contains(text, "://") {
		text = "redis://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Hostname() == "" || strings.ContainsAny(text, "?#") {
		return Endpoint{}, errURL
	}
	e := Endpoint{Addr: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "6379")), DB: AnyDB}
	if db := strings.TrimPrefix(u.Path, "/"); db != "" {
		if e.DB, err = strconv.Atoi(db); err != nil || e.DB < 0 {
			return Endpoint{}, errURL
		}
	}
	inURL, hasColon := u.User.Password()
	if e.Password = cmp.Or(inURL, password); e.Password != "" || hasColon {
		e.User = u.User.Username()
	} else {
		e.Password = u.User.Username() // redis://secret@host, as redis-cli reads it
	}
	if u.Scheme == "rediss" {
		e.TLS = secure.Clone()
		e.TLS.ServerName = u.Hostname()
	}
	return e, nil
}
