package upstream

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
)

// ErrNoAnswer means that no decision came back. The call may have been counted.
var ErrNoAnswer = errors.New("no answer from Sluice")

// notRun is an ErrNoAnswer for a call that is known not to have been counted.
type notRun struct{ error }

func (n notRun) Unwrap() error { return n.error }

// NeverRan reports whether a call that failed is known not to have been counted.
func NeverRan(err error) bool {
	_, unsent := errors.AsType[notRun](err)
	_, refused := errors.AsType[Refusal](err)
	return unsent || refused
}

// Refusal is the server's reply to a call that is at fault, code first.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// refusal sorts an error reply by whose fault it is.
func refusal(reply error) error {
	text := reply.Error()
	switch code, _, _ := strings.Cut(text, " "); code {
	case "OOM", "UNAVAILABLE", "MISCONF":
		err := fmt.Errorf("%w: %s", ErrNoAnswer, text)
		if code == "UNAVAILABLE" && !strings.HasSuffix(text, "did not run") {
			return err
		}
		return notRun{err}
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

// rootCause leaves out what differs between attempts that fail alike, such as a port.
func rootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	if _, untrusted := errors.AsType[x509.CertificateInvalidError](err); untrusted {
		return "invalid certificate" // its text has the time
	}
	return err.Error()
}
