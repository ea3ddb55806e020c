package server_test

import (
	"crypto/tls"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/server"
)

const password = "open-sesame"

func TestAStrangerRunsNothing(t *testing.T) {
	inFakeTime(t, func(t *testing.T, n *node) {
		c := n.dial()
		for _, line := range []string{"PING", "FW.CHECK k 1 1", "INFO", "MULTI", "COMMAND", "CONFIG GET *", "HELLO 3", "HELLO 3 SETNAME me", eval("return 1", "0")} {
			c.wantError(line, "NOAUTH", "")
		}
		for _, line := range []string{"AUTH guess", `AUTH ""`, "AUTH open", "AUTH " + password + "!", "AUTH admin " + password, "HELLO 3 AUTH default guess"} {
			c.wantError(line, "WRONGPASS", "")
			c.wantError("PING", "NOAUTH", "")
		}
		c.want("AUTH "+password, "OK")
		c.want("DBSIZE", "0")
		c.wantError("AUTH guess", "WRONGPASS", "")
		c.want("PING", "PONG")
		c.want("RESET", "RESET")
		c.wantError("PING", "NOAUTH", "")
	}, withPassword(password))
}

func TestEachWayInLiftsTheLimitsAtOnce(t *testing.T) {
	longest := text(server.MaxPassword)
	n := start(t, withPassword(longest))
	for _, login := range [][]string{{"AUTH", longest}, {"AUTH", "default", longest}, {"HELLO", "3", "AUTH", "default", longest, "SETNAME", text(1024)}} {
		c := n.dial()
		c.send(frame(login...) + frame("ECHO", text(20*kib)))
		equal(t, strings.HasPrefix(c.reply(), failed), false)
		equal(t, c.reply(), text(20*kib))
	}
}

func TestAuthWithNoPasswordSet(t *testing.T) {
	c := start(t).dial()
	c.wantError("AUTH anything", "ERR", "without any password configured")
	c.want("AUTH default anything", "OK")
}

func TestAStrangersFramesAreSmall(t *testing.T) {
	n := start(t, withPassword(password))
	for input, cause := range map[string]string{
		"*11\r\n":                             "limit of 10",
		"*2\r\n$4097\r\n":                     "limit of 4096",
		frame("AUTH", text(4096), text(4096)): "limit of 8192",
		text(8 * kib):                         "too big inline request",
	} {
		c := n.dial()
		c.send(input)
		c.wantHangUp(cause)
	}
}

func TestAStrangerHasTenSeconds(t *testing.T) {
	inFakeTime(t, func(t *testing.T, n *node) {
		silent, chatty, member := n.dial(), n.dial(), n.dial()
		pass(9 * time.Second)
		chatty.want("RESET", "RESET")
		member.want("AUTH "+password, "OK")
		pass(2 * time.Second)
		equal(t, member.info("connected_clients"), 1)
		equal(t, silent.reply(), closed)
		equal(t, chatty.reply(), closed)
	}, withPassword(password))
}

func TestAStrangerCannotPileUpReplies(t *testing.T) {
	inFakeTime(t, func(t *testing.T, n *node) {
		stranger, member := n.dial(), n.dial()
		member.do("AUTH " + password)
		go stranger.send(strings.Repeat("PING\n", 50_000))
		synctest.Wait()
		if held := member.info("mem_clients_normal"); held > 256*kib {
			t.Errorf("a stranger holds %d bytes of the buffers that all clients share", held)
		}
	}, withPassword(password))
}

func TestGuessingIsSlow(t *testing.T) {
	inFakeTime(t, func(t *testing.T, n *node) {
		began := time.Now()
		n.dial().want("AUTH "+password, "OK")
		equal(t, time.Since(began), 0)
		c, guesses := n.dial(), 0
		go c.send(strings.Repeat("AUTH guess\n", 1000))
		for strings.HasPrefix(c.reply(), failed+"WRONGPASS") {
			guesses++
		}
		if guesses < 1 || guesses > 101 {
			t.Errorf("%d guesses were answered, want at most ten a second for ten seconds", guesses)
		}
		equal(t, c.reply(), closed)
	}, withPassword(password))
}

// This one runs in real time, which fake time cannot stand in for while
// goroutines wait on a mutex.
func TestMoreConnectionsGuessNoFaster(t *testing.T) {
	t.Parallel()
	n, began := start(t, withPassword(password)), time.Now()
	n.race(3, func(_ int, c *client) { c.wantError("AUTH guess", "WRONGPASS", "") })
	if took := time.Since(began); took < 300*time.Millisecond {
		t.Errorf("three guesses took only %v", took)
	}
}

func TestPasswordRotation(t *testing.T) {
	var accepted atomic.Pointer[[]string]
	inFakeTime(t, func(t *testing.T, n *node) {
		accepted.Store(&[]string{"old", "new"})
		early := n.dial()
		early.want("AUTH old", "OK")
		n.dial().want("AUTH new", "OK")
		accepted.Store(&[]string{"new"})
		n.dial().wantError("AUTH old", "WRONGPASS", "")
		early.want("PING", "PONG")
	}, func(c *server.Config) { c.Passwords = func() []string { return *accepted.Load() } })
}

func TestSecretsAreNeverShown(t *testing.T) {
	inFakeTime(t, func(t *testing.T, n *node) {
		n.dial().do("GET /?key=" + password + " HTTP/1.1")
		replies := n.dial().pipeline("AUTH "+password+"-typo", "HELLO 3 AUTH default "+password, "FW.CHECK "+password+" 1 1",
			"INFO everything", "CONFIG GET *", "CONFIG GET requirepass", "CLIENT LIST")
		shown := strings.Join(replies, "\n") + n.logged()
		has(t, shown, "redis_version", "maxmemory-policy", "id=2", "sent HTTP")
		equal(t, strings.Contains(shown, password), false)
	}, withPassword(password))
}

func TestASilentTLSClientIsDropped(t *testing.T) {
	inFakeTime(t, func(t *testing.T, n *node) {
		began := time.Now()
		equal(t, n.dial().reply(), closed)
		equal(t, time.Since(began), 10*time.Second)
	}, func(c *server.Config) { c.TLS = new(tls.Config) })
}
