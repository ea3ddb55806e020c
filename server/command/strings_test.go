package command

import "testing"

func TestStringCommands(t *testing.T) {
	playData(t, oneOfEachType+`
		SET k a XX => $-1
		SET k a ex 10 nx => +OK
		SET k b NX GET => a
		SET k b IFEQ x => $-1
		SET k b IFEQ a KEEPTTL => +OK
		TTL k => :10
		SET k 007 IFNE a GET => b
		TTL k => :-1
		GET k => 007
		STRLEN k => :3
		STRLEN new => :0
		SET new 1 IFEQ "" => $-1
		SET h 1 IFNE a => -WRONGTYPE...
		SET h 1 GET EX 0 => -ERR invalid expire time in 'set' command
		SET k 1 EX 1 PX 1 => -ERR syntax error
		SET k 1 EX 1 KEEPTTL => -ERR syntax error
		SET k 1 NX XX => -ERR syntax error
		SET k 1 PX => -ERR syntax error
		SET k 1 PXAT 1 => +OK
		EXISTS k => :0

		SETNX k a => :1
		SETNX k b => :0
		SETEX k -1 b => -ERR invalid expire time in 'setex' command
		PSETEX k 5000 b => +OK
		GETEX k => b
		TTL k => :5
		GETEX k EX 50 => b
		TTL k => :50
		GETEX k PERSIST EX 1 => -ERR syntax error
		GETEX new EX 0 => $-1
		GETSET k c => b
		TTL k => :-1
		GETDEL k => c
		GETDEL k => $-1
		GETDEL h => -WRONGTYPE...

		MSET a 1 b => -ERR wrong number of arguments for 'mset' command
		MSETNX a 1 h 2 => :0
		MSET a 1 b 2 a 3 => +OK
		MGET a h b new => *4 3 $-1 2 $-1
	`)
}

func TestCounterCommands(t *testing.T) {
	playData(t, `
		INCRBY n 9223372036854775806 => :9223372036854775806
		INCR n => :9223372036854775807
		INCR n => -ERR increment or decrement would overflow
		DECRBY n -9223372036854775808 => -ERR decrement would overflow
		DECRBY m 9223372036854775807 => :-9223372036854775807
		DECR m => :-9223372036854775808
		DECR m => -ERR increment or decrement would overflow
		INCRBY m +1 => -ERR value is not an integer or out of range
		SET f 0.1 EX 10 => +OK
		INCR f => -ERR value is not an integer or out of range
		INCRBYFLOAT f 0.2 => 0.3
		INCRBYFLOAT f inf => -ERR increment would produce NaN or Infinity
		INCRBYFLOAT f x => -ERR value is not a valid float
		INCRBYFLOAT f 0.7 => 1
		INCR f => :2
		TTL f => :10
	`)
}

func TestIncrex(t *testing.T) {
	playData(t, `
		INCREX k BYINT 9 UBOUND 5 => *2 :0 :0
		EXISTS k => :0
		INCREX k BYINT 3 UBOUND 5 EX 60 ENX => *2 :3 :3
		INCREX k BYINT 3 UBOUND 5 EX 90 => *2 :3 :0
		INCREX k BYINT 3 UBOUND 5 EX 90 ENX SATURATE => *2 :5 :2
		TTL k => :60
		INCREX k UBOUND 5 EX 90 SATURATE => *2 :5 :0
		INCREX k BYINT 5 => *2 :10 :5
		TTL k => :90
		INCREX k BYINT -1 UBOUND 5 => *2 :10 :0
		INCREX k UBOUND 5 SATURATE PERSIST => *2 :5 :-5
		TTL k => :-1
		INCREX k BYINT 9223372036854775807 => *2 :5 :0
		INCREX k BYINT 9223372036854775807 SATURATE => *2 :9223372036854775807 :9223372036854775802
		INCREX k UBOUND -5 SATURATE => -ERR applied increment would overflow
		INCREX k BYINT -1 EXAT 1 => *2 :9223372036854775806 :-1
		EXISTS k => :0

		INCREX k ENX => -ERR ENX flag requires an expiration
		INCREX k EX 0 => -ERR invalid expire time in 'increx' command
		INCREX k LBOUND 2 UBOUND 1 => -ERR LBOUND can't be greater than UBOUND
		INCREX k UBOUND 1.5 => -ERR UBOUND is not an integer or out of range
		INCREX k PERSIST ENX => -ERR syntax error
		INCREX k BYINT 1 BYFLOAT 1 => -ERR syntax error
		INCREX k EX 1 EX 1 => -ERR syntax error
		INCREX k BYFLOAT inf => -ERR BYFLOAT increment cannot be Infinity

		INCREX k UBOUND 1.5 BYFLOAT 1.25 => *2 1.25 1.25
		INCREX k UBOUND 1.5 BYFLOAT 1.25 => *2 1.25 0
		INCREX k => -ERR value is not an integer or out of range
		resp3
		INCREX k BYFLOAT -9 LBOUND 0.5 SATURATE => *2 ,0.5 ,-0.75
	`)
}
