package upstream

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
)

// ErrNoAnswer means that no decision came back. The call may have been counted.
var ErrNoAnswer = errors.New("no answer from Sluice")

// Refusal is the server's reply to a call that is at fault, code first.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// refusal sorts an error reply by whose fault it is.
func refusal(reply error) error {
	text := reply.Error()
	switch code, _, _ := strings.Cut(text, " "); code {
	case "OOM", "UNAVAILABLE", "MISCONF":
		return fmt.Errorf("%w: %s", ErrNoAnswer, text)
	case "WRONGTYPE":
		return Refusal(text)
	}
	return Refusal("ERR " + text) // rueidis strips this one code
}

// misconfigured reports whether a failure to connect is one that waiting will not cure.
func misconfigured(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || err != nil && (strings.HasPrefix(err.Error(), "WRONGPASS") || strings.HasPrefix(err.Error(), "NOAUTH"))
}
