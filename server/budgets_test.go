package server_test

import (
	"testing"
	"time"
)

func TestAFlushDoesNotLiftTheCap(t *testing.T) {
	c := start(t, withMaxMemory(maxMemory)).dial()
	fill(c)
	replies := c.pipeline("MULTI", "SELECT 9", "FLUSHDB", "SELECT 0", "SET new 1", "EXEC", "EXISTS new")
	if count(replies, oom) != 1 || replies[6] != "0" {
		t.Errorf("replies = %q", replies)
	}
}

func TestAnOversizedReplyIsBlamedOnItsOwnCommand(t *testing.T) {
	c := start(t).dial()
	c.call("SET", "big", text(15*mib))
	replies := c.pipeline("INCR a", "MGET big big big big big big big big big big big big big big big big big big", "INCR a")
	if replies[0] != "1" || count(replies, failed+"ERR reply is over") != 1 || replies[2] != "2" {
		t.Errorf("replies = %.80q", replies)
	}
}

func TestAnIdleLargeTransactionIsDropped(t *testing.T) {
	inFakeTime(t, func(t *testing.T, n *node) {
		idle := n.dial()
		idle.do("MULTI")
		idle.call("SET", "k", text(2*mib))
		if held := n.dial().info("mem_clients_normal"); held < mib {
			t.Fatalf("only %d bytes are held", held)
		}
		n.pass(time.Minute)
		pass(time.Minute)
		if held := n.dial().info("mem_clients_normal"); held > kib {
			t.Errorf("%d bytes are still held", held)
		}
	})
}
