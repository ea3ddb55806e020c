package server

import (
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/resp"
)

// What a client may ask of the server. docs/operations.md lists these for users.
var (
	requestLimits = resp.Limits{Args: 1 << 20, Arg: 16 << 20, Request: 64 << 20}
	// strangerLimits leave room for HELLO with AUTH and SETNAME.
	strangerLimits = resp.Limits{Args: 10, Arg: MaxPassword, Request: 8 << 10}
)

// MaxPassword is the longest password, in bytes.
const MaxPassword = 4 << 10

const (
	// maxUnsent is how many reply bytes may wait for a client before its
	// requests wait too. Some clients send a whole pipeline before they read.
	maxUnsent = 64 << 20
	// strangerUnsent keeps those without the password from using up maxBuffered.
	strangerUnsent = 8 << 10
	// maxQueued is the size of the commands in one MULTI.
	maxQueued = 64 << 20
	// maxBuffered is all connections' large requests, queued commands and unsent replies.
	maxBuffered = 512 << 20

	maxWatches       = 1024
	maxSubscriptions = 1024
	maxLabel         = 1024 // the bytes in a client's or a channel's name

	// stallTimeout is how long a client may leave replies unread, or a large
	// request or transaction unfinished, with no progress.
	stallTimeout = 30 * time.Second
	// authTimeout is how long a new connection has for TLS and AUTH.
	authTimeout = 10 * time.Second
	// guessDelay is what a wrong password costs its address.
	guessDelay = 100 * time.Millisecond

	drainTimeout = 5 * time.Second
	lingerTime   = 200 * time.Millisecond
	acceptPause  = 100 * time.Millisecond
)

// budget shares maxBuffered among the connections.
type budget struct{ used atomic.Int64 }

func (b *budget) take(bytes int) bool {
	if b.used.Add(int64(bytes)) > maxBuffered {
		b.give(bytes)
		return false
	}
	return true
}

func (b *budget) overdraw(bytes int) { b.used.Add(int64(bytes)) }
func (b *budget) give(bytes int)     { b.used.Add(-int64(bytes)) }
