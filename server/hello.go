package server

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"hash/maphash"
	"net"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/num"
	"github.com/sluice/sluice/server/command"
)

// redisVersion is the release whose behaviour is matched. Clients choose
// features by it.
const redisVersion = "8.8.0"

func connectionCommands() []*entry {
	return inGroup("connection",
		row("hello", -1, "[protover [AUTH username password] [SETNAME name]]",
			"Chooses the protocol and describes the server.", hello).with(beforeAuth|notInMulti),
		row("auth", -2, "[username] password", "Gives the password.", auth).with(beforeAuth|notInMulti),
		row("quit", -1, "", "Closes the connection.", quit).with(beforeAuth|neverQueued|whileSubscribed),
		row("reset", 1, "", "Makes the connection as new.", reset).with(beforeAuth|neverQueued|whileSubscribed),
	)
}

func hello(x *executor) error {
	c, args := x.conn, x.call.Args[1:]
	resp3 := c.resp3
	if len(args) > 0 {
		version, ok := num.ParseInt(args[0])
		if !ok {
			return command.Error("ERR Protocol version is not an integer or out of range")
		}
		if version != 2 && version != 3 {
			return command.Error("NOPROTO unsupported protocol version")
		}
		resp3, args = version == 3, args[1:]
	}
	if err := x.helloOptions(args); err != nil {
		return err
	}
	c.resp3 = resp3
	x.out.UseRESP3(resp3)
	x.out.Map(7)
	x.textField("server", "redis")
	x.textField("version", redisVersion)
	x.intField("proto", int64(2+flag(resp3)))
	x.intField("id", c.id)
	x.textField("mode", x.server.mode())
	x.textField("role", "master")
	x.out.BulkString("modules")
	x.out.Array(0)
	return nil
}

func (x *executor) helloOptions(args [][]byte) error {
	var credentials, name [][]byte
	for len(args) > 0 {
		switch {
		case command.Is(args[0], "AUTH") && len(args) >= 3:
			credentials, args = args[1:3], args[3:]
		case command.Is(args[0], "SETNAME") && len(args) >= 2:
			if name, args = args[1:2], args[2:]; !isLabel(name[0]) {
				return errClientName
			}
		default:
			return command.Error("ERR Syntax error in HELLO option " + command.Quote(args[0]))
		}
	}
	if credentials != nil {
		if err := x.authenticate(credentials[0], credentials[1]); err != nil {
			return err
		}
	}
	if x.conn.stranger {
		return command.Error("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time")
	}
	if name != nil {
		x.conn.relabel(func(l *clientLabel) { l.name = string(name[0]) })
	}
	return nil
}

func (x *executor) textField(name, value string) {
	x.out.BulkString(name)
	x.out.BulkString(value)
}

func (x *executor) intField(name string, value int64) {
	x.out.BulkString(name)
	x.out.Int(value)
}

func auth(x *executor) error {
	user, args := []byte("default"), x.call.Args[1:]
	switch {
	case len(args) > 2:
		return command.ErrSyntax
	case len(args) == 2:
		user, args = args[0], args[1:]
	case x.server.Passwords == nil:
		return command.Error("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	}
	if err := x.authenticate(user, args[0]); err != nil {
		return err
	}
	return x.ok()
}

// guessGates make the attempts from one address take turns, so that guessing is
// slow over any number of connections. Addresses share a fixed number of them.
type guessGates [1024]sync.Mutex

var gateSeed = maphash.MakeSeed()

func (g *guessGates) of(addr net.Addr) *sync.Mutex {
	var ip net.IP
	if tcp, ok := addr.(*net.TCPAddr); ok {
		if ip = tcp.IP.To4(); ip == nil {
			ip = tcp.IP[:8] // one host may hold a whole /64
		}
	}
	return &g[maphash.Bytes(gateSeed, ip)%uint64(len(g))]
}

// admits checks a user and a password, on the turn of the address that they came
// from. It checks nothing if by then the caller has given up.
func (s *Server) admits(from net.Addr, user, password []byte, gaveUp func() bool) bool {
	gate := s.guesses.of(from)
	gate.Lock()
	defer gate.Unlock()
	if gaveUp() {
		return false
	}
	if string(user) != "default" || s.Passwords != nil && !matchesAny(password, s.Passwords()) {
		time.Sleep(guessDelay)
		return false
	}
	return true
}

// Admits is AUTH for a caller that does not speak the Redis protocol.
func (s *Server) Admits(ctx context.Context, from net.Addr, user, password string) bool {
	return s.admits(from, []byte(user), []byte(password), func() bool { return ctx.Err() != nil })
}

func (x *executor) authenticate(user, password []byte) error {
	const errWrong command.Error = "WRONGPASS invalid username-password pair or user is disabled."
	c := x.conn
	timedOut := func() bool {
		c.closing = c.stopped.Load() || c.stranger && time.Now().After(c.deadline)
		return c.closing
	}
	switch {
	case x.server.admits(c.socket.RemoteAddr(), user, password, timedOut):
		c.setStranger(false)
		return nil
	case c.closing:
		return command.Error("ERR timed out behind wrong passwords from this address")
	}
	return errWrong
}

// matchesAny compares digests, so that its time tells nothing, not even a length.
func matchesAny(given []byte, passwords []string) bool {
	digest, matches := sha256.Sum256(given), 0
	for _, password := range passwords {
		want := sha256.Sum256([]byte(password))
		matches |= subtle.ConstantTimeCompare(digest[:], want[:])
	}
	return matches == 1
}

func quit(x *executor) error {
	x.conn.closing = true
	return x.ok()
}

func reset(x *executor) error {
	c := x.conn
	x.endMulti()
	c.channels, c.resp3, x.call.DB = nil, false, 0
	x.out.UseRESP3(false)
	c.relabel(func(l *clientLabel) { l.name = "" })
	if !c.stranger { // or a stranger could renew its deadline for ever
		c.setStranger(x.server.Passwords != nil)
	}
	x.out.Status("RESET")
	return nil
}
