package server_test

import (
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/server"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

func text(size int) string { return strings.Repeat("x", size) }

func TestABadFrameCostsOnlyItsConnection(t *testing.T) {
	n := start(t)
	bystander := n.dial()
	for input, cause := range map[string]string{
		"*1\r\n$9223372036854775807\r\n": "invalid bulk length",
		"*x\r\n":                         "invalid multibulk length",
		"*1048577\r\n":                   "limit of 1048576",
		"*1\r\n$16777217\r\n":            "limit of 16777216",
		text(64 * kib):                   "too big inline request",
		"GET \"k\r\n":                    "unbalanced quotes",

		"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 14\r\n\r\n": "not HTTP",
	} {
		c := n.dial()
		c.send("PING\r\n" + input + "\r\nSET after 1\r\n")
		equal(t, c.reply(), "PONG")
		c.wantHangUp(cause)
		bystander.want("DBSIZE", "0")
	}
}

func TestKeyLimit(t *testing.T) {
	c := start(t).dial()
	for _, line := range []string{
		"FW.CHECK KEY 9 1", "EXISTS a KEY", "WATCH KEY", "RL.ALL FW.CHECK a 9 1 AND FW.CHECK KEY 9 1",
		eval("return 1", "1 KEY"), eval("return redis.call('EXISTS', ARGV[1])", "0 KEY"),
	} {
		c.wantError(strings.ReplaceAll(line, "KEY", text(16001)), "ERR", "key is over the limit of 16000")
		if got := c.do(strings.ReplaceAll(line, "KEY", text(16000))); strings.HasPrefix(got, failed) {
			t.Errorf("%s: %s", line, got)
		}
	}
}

func TestRequestAndTransactionLimits(t *testing.T) {
	n := start(t)
	c, largest := n.dial(), frame("ECHO", text(16*mib))
	c.do("MULTI")
	for _, want := range []string{"QUEUED", "QUEUED", "QUEUED", "transaction is over the limit of 67108864"} {
		c.send(largest)
		has(t, c.reply(), want)
	}
	c.wantError("EXEC", "EXECABORT", "")
	equal(t, c.info("mem_clients_normal"), 0)

	c.send("*4\r\n")
	for range 3 {
		c.send(largest[strings.Index(largest, "$16"):])
	}
	c.send("$16777216\r\n")
	c.wantHangUp("request is over the limit of 67108864")
}

func TestWatchSubscriptionAndNameLimits(t *testing.T) {
	c := start(t).dial()
	c.want("WATCH "+strings.Join(numbered(1024, "k#"), " "), "OK")
	c.want("WATCH k0", "OK")
	c.wantError("WATCH another", "ERR", "at most 1024")

	c.want("CLIENT SETNAME "+text(1024), "OK")
	c.wantError("CLIENT SETNAME "+text(1025), "ERR", "Client names")

	c.wantError("SUBSCRIBE "+text(1025), "ERR", "at most 1024 bytes")
	equal(t, count(c.pipeline(numbered(1024, "SUBSCRIBE c#")...), "subscribe "), 1024)
	c.wantError("SUBSCRIBE another", "ERR", "at most 1024 channels")
}

func TestFullBuffersRefuseOnlyWhatIsLarge(t *testing.T) {
	n := start(t)
	c, large := n.dial(), n.dial()
	release := n.FillBuffers()
	c.want("FW.CHECK k 1 1", "0 1 0 -1 1")
	equal(t, c.multi("PING"), "PONG")
	c.pipeline("MULTI", "ECHO "+text(40*kib))
	c.wantError("ECHO "+text(40*kib), "ERR", "buffers are full")
	c.want("DISCARD", "OK")
	large.send(frame("ECHO", text(100*kib)))
	large.wantHangUp("buffers are full")
	release()
	equal(t, c.call("ECHO", text(100*kib)), text(100*kib))
}

func TestAPipelineMayBeSentWholeBeforeItIsRead(t *testing.T) {
	// Both ways this is more than the kernel holds.
	const requests = 10_000
	c, padding := start(t).dial(), text(kib)
	c.send(strings.Repeat(frame("ECHO", padding), requests) + frame("PING"))
	for range requests {
		if got := c.reply(); got != padding {
			t.Fatalf("got %.50s", got)
		}
	}
	equal(t, c.reply(), "PONG")
}

func TestAClientThatNeverReadsHoldsNoLockAndIsDropped(t *testing.T) {
	inFakeTime(t, func(t *testing.T, n *node) {
		c, deaf := n.dial(), n.dial()
		c.call("SET", "k", text(mib))
		deaf.send(strings.Repeat("GET k\n", 80))
		synctest.Wait()
		if held := c.info("mem_clients_normal"); held < 64*mib || held > 66*mib {
			t.Errorf("%d bytes are waiting, want about 64 MiB", held)
		}
		c.want("DEL k", "1")
		pass(29 * time.Second)
		equal(t, c.info("connected_clients"), 2)
		pass(2 * time.Second)
		equal(t, c.info("connected_clients"), 1)
		synctest.Wait() // until that reply is no longer waiting itself
		equal(t, c.info("mem_clients_normal"), 0)
	})
}

func TestOnlyAStalledClientTimesOut(t *testing.T) {
	inFakeTime(t, func(t *testing.T, n *node) {
		idle, slowReader, slowWriter, stalled := n.dial(), n.dial(), n.dial(), n.dial()
		value := text(200 * kib)
		request := frame("ECHO", value)
		equal(t, idle.call("ECHO", value), value)
		idle.send("PI")
		slowReader.send(request)
		slowWriter.send(request[:100*kib])
		stalled.send(request[:100*kib])

		pass(20 * time.Second)
		equal(t, n.dial().info("connected_clients"), 5)
		slowWriter.send(request[100*kib : 101*kib])
		if _, err := io.CopyN(io.Discard, slowReader, 100*kib); err != nil {
			t.Error(err)
		}

		pass(20 * time.Second)
		equal(t, stalled.reply(), closed)
		idle.want("NG", "PONG")
		slowWriter.send(request[101*kib:])
		equal(t, slowWriter.reply(), value)
		if _, err := io.CopyN(io.Discard, slowReader, 100*kib); err != nil {
			t.Error(err)
		}
	})
}

func TestMaxClients(t *testing.T) {
	inFakeTime(t, func(t *testing.T, n *node) {
		first, second := n.dial(), n.dial()
		n.dial().wantHangUp("max number of clients reached")
		equal(t, first.info("rejected_connections"), 1)
		second.want("QUIT", "OK")
		synctest.Wait()
		n.dial().want("PING", "PONG")
	}, func(c *server.Config) { c.MaxClients = 2 })
}

func TestShutdownAnswersWhatItHasRead(t *testing.T) {
	inFakeTime(t, func(t *testing.T, n *node) {
		idle, busy, deaf := n.dial(), n.dial(), n.dial()
		busy.send("INCR k\nINCR k\nINC")
		deaf.send("PING\n")
		synctest.Wait()
		began := time.Now()
		n.stop()
		equal(t, idle.reply(), closed)
		equal(t, time.Since(began), 0)
		if _, err := n.connect(); err == nil {
			t.Error("still accepts connections")
		}
		pass(time.Second)
		for _, want := range []string{"1", "2", closed} {
			equal(t, busy.reply(), want)
		}
		<-n.stopped
		equal(t, time.Since(began), 5*time.Second)
	})
}

func TestShutdownUnderLoadAcknowledgesEveryWrite(t *testing.T) {
	n := start(t)
	var acknowledged [8]int
	n.race(len(acknowledged), func(i int, c *client) {
		for round := 0; ; round++ {
			if i == 0 && round == 5 {
				n.stop()
			}
			replies := c.pipeline(numbered(20, "INCR k")...)
			lost := count(replies, closed)
			if acknowledged[i] += len(replies) - lost; lost > 0 {
				return
			}
		}
	})
	<-n.stopped
	total := 0
	for _, writes := range acknowledged {
		total += writes
	}
	again := start(t, func(c *server.Config) { c.Keyspace = n.Keyspace })
	again.dial().want("INCRBY k -"+strconv.Itoa(total), "0")
}
