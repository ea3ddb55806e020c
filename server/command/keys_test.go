package command

import (
	"fmt"
	"strings"
	"testing"
)

func TestKeyCommands(t *testing.T) {
	playData(t, oneOfEachType+`
		EXISTS s s new h => :3
		TOUCH s new => :1
		TYPE s => +string
		TYPE z => +zset
		TYPE new => +none
		KEYS [h] => *1 h
		SCAN 0 COUNT 100 TYPE LIST => *2 0 *1 l
		SCAN 0 count 100 match t* => *2 0 *1 t
		SCAN -1 => -ERR invalid cursor
		SCAN 0 COUNT 0 => -ERR syntax error
		SCAN 0 MATCH => -ERR syntax error
		RENAME new new => -ERR no such key
		RENAMENX s s => :0
		RENAME s h => +OK
		TTL h => :100
		GET h => 1
		RENAMENX z s => :1
		ZCARD s => :2
		DEL s s z => :1
		DBSIZE => :3

		db 1
		KEYS * => *0
		SET l 1 => +OK
		FLUSHDB NOW => -ERR syntax error
		FLUSHDB async => +OK
		DBSIZE => :0
		db 0
		LLEN l => :3
		FLUSHALL => +OK
		DBSIZE => :0
	`)
}

func TestScanCommandVisitsEveryKeyOnce(t *testing.T) {
	d := playData(t, "")
	for n := range 300 {
		d.do(fmt.Sprintf("MSET a%d 1 b%[1]d 1", n))
	}
	seen := map[string]bool{}
	for cursor, calls := "", 0; cursor != "0"; calls++ {
		reply := strings.Fields(d.do("SCAN 0" + cursor + " MATCH a*"))
		for _, key := range reply[3:] {
			if seen[key] || key[0] != 'a' {
				t.Fatalf("call %d gave %s", calls, key)
			}
			seen[key] = true
		}
		cursor = reply[1]
	}
	if len(seen) != 300 {
		t.Errorf("saw %d keys", len(seen))
	}
}

func TestExpiryCommands(t *testing.T) {
	playData(t, `
		TTL k => :-2
		EXPIRE k 10 => :0
		SET k 1 => +OK
		PTTL k => :-1
		EXPIRE k 10 XX => :0
		EXPIRE k 10 GT => :0
		EXPIRE k 20 LT => :1
		EXPIRE k 10 nx => :0
		EXPIRE k 20 GT => :0
		EXPIRE k 10 LT XX => :1
		PEXPIRETIME k => :1800000010000
		wait 2500ms
		TTL k => :8
		wait 1ms
		TTL k => :7
		INCR k => :2
		wait 7499ms
		PTTL k => :0
		wait 1ms
		GET k => $-1
	`)
	playData(t, `
		SET k 1 => +OK
		PEXPIRE k 9007199254740991 => :1
		PTTL k => :9007199254740991
		PEXPIREAT k 9223372036854775807 => :1
		EXPIRETIME k => :9223372036854776
		PERSIST k => :1
		PERSIST k => :0
		PEXPIRE k 1.5 => -ERR value is not an integer or out of range
		PEXPIRE k 9223372036854775807 => -ERR invalid expire time in 'pexpire' command
		EXPIRE k -9223372036854775807 => -ERR invalid expire time in 'expire' command
		EXPIRE k x soon => -ERR Unsupported option soon
		EXPIRE k 1 NX GT => -ERR NX and XX, GT or LT options at the same time are not compatible
		EXPIRE k 1 LT GT => -ERR GT and LT options at the same time are not compatible
		EXPIRE k 0 => :1
		EXISTS k => :0
	`)
}

func TestOnlyAbsoluteExpiriesFollowTheWallClock(t *testing.T) {
	playData(t, `
		SET relative 1 EX 100 => +OK
		SET absolute 1 EXAT 1800000100 => +OK
		step 40s
		TTL relative => :100
		TTL absolute => :60
	`)
}

func TestKeyCommandsOnLimiters(t *testing.T) {
	playData(t, `
		CL.THROTTLE k 4 10 12 => *5 :0 :5 :4 :-1 :2
		TTL k => :2
		PTTL k => :1200
		EXPIRE k 100 => :0
		PERSIST k => :0
		GET k => -WRONGTYPE...
		INCR k => -WRONGTYPE...
		ZADD k 1 a => -WRONGTYPE...
		SET k 1 GET => -WRONGTYPE...
		MGET k => *1 $-1
		RENAME k moved => +OK
		KEYS * => *1 moved
		CL.THROTTLE moved 4 10 12 => *5 :0 :5 :3 :-1 :3
		SET moved 1 KEEPTTL => +OK
		PTTL moved => :2400
		GET moved => 1

		SWL.CHECK log 5 10 => *5 :0 :5 :4 :-1 :10
		RENAME log k => +OK
		SWL.CHECK k 5 10 => *5 :0 :5 :3 :-1 :10
		EXPIRE k -1 => :1
		EXISTS k log => :0
	`)
}
