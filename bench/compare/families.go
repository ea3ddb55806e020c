package compare

import "github.com/sluice/sluice/bench/load"

// family is a kind of value and the commands that work on it. In a command, #
// is a random element's number, @ is a number not used before, MID and LAST
// are indexes, and VALUE has a byte for each element. Each call leaves the
// size as it was, even when calls interleave.
type family struct {
	name   string
	add    load.Command // adds element #
	atOnce bool         // add makes all the elements
	length string       // counts the elements
	point  []load.Call  // touch a few elements
	whole  []load.Call  // may touch them all
}

func call(text string, check load.Check) load.Call { return load.Call{command(text, check)} }

// pair is a command that makes a change and one that takes it back.
func pair(do string, doCheck load.Check, undo string, undoCheck load.Check) load.Call {
	return load.Call{command(do, doCheck), command(undo, undoCheck)}
}

var families = []family{
	{
		name: "keys", add: command("SET k:# 1 EX 3600", status), length: "DBSIZE",
		point: []load.Call{
			call("GET k:#", bulk),
			call("MGET k:# k:# k:#", array),
			call("SET k:# 1", status),
			call("SET k:# 1 EX 3600", status),
			call("SET k:# 1 NX PX 3600000", null),
			call("SETEX k:# 3600 1", status),
			call("PSETEX k:# 3600000 1", status),
			call("SETNX k:# 1", integer),
			call("MSET k:# 1 k:# 2", status),
			call("GETEX k:# EX 3600", bulk),
			call("INCR k:#", positive),
			pair("INCRBY k:# 2", positive, "DECRBY k:# 2", positive),
			call("INCRBYFLOAT k:# 0.5", bulk),
			call("EXISTS k:#", positive),
			call("TYPE k:#", status),
			call("PEXPIRE k:# 3600000", positive),
			call("EXPIRE k:# 3600 NX", integer),
			call("EXPIREAT k:# 4102444800", positive),
			call("TTL k:#", positive),
			call("PTTL k:#", positive),
			pair("PERSIST k:#", integer, "EXPIRE k:# 3600", positive),
			pair("SET new:@ 1", status, "DEL new:@", positive),
			pair("SET new:@ 1", status, "UNLINK new:@", positive),
			pair("SET new:@ 1", status, "GETDEL new:@", bulk),
			pair("SET new:@ 1", status, "RENAME new:@ k:#", status),
			call("SCAN 0 COUNT 10", array),
			call("DBSIZE", positive),
		},
		whole: []load.Call{call("KEYS k:*", array), call("KEYS none:*", array)},
	},
	{
		name: "string", add: command("SET v VALUE", status), atOnce: true, length: "STRLEN v",
		point: []load.Call{call("STRLEN v", positive), call("PEXPIRE v 3600000", positive)},
		whole: []load.Call{call("GET v", bulk), call("SET v VALUE", status)},
	},
	{
		name: "hash", add: command("HSET v f:# 1", positive), length: "HLEN v",
		point: []load.Call{
			call("HGET v f:#", bulk),
			call("HMGET v f:# f:# none", array),
			call("HEXISTS v f:#", positive),
			call("HLEN v", positive),
			call("HSET v f:# 1", integer),
			call("HMSET v f:# 1", status),
			call("HSETNX v f:# 1", integer),
			call("HINCRBY v f:# 1", positive),
			call("HINCRBYFLOAT v f:# 0.5", bulk),
			pair("HSET v new:@ 1", positive, "HDEL v new:@", positive),
		},
		whole: []load.Call{call("HGETALL v", array), call("HKEYS v", array), call("HVALS v", array)},
	},
	{
		name: "list", add: command("RPUSH v e:#", positive), length: "LLEN v",
		point: []load.Call{
			call("LLEN v", positive),
			call("LINDEX v -1", bulk),
			call("LINDEX v MID", bulk),
			call("LRANGE v 0 4", array),
			pair("LPUSH v e:#", positive, "RPOP v", bulk),
			pair("RPUSH v e:#", positive, "LPOP v", bulk),
			pair("LPUSH v e:#", positive, "LTRIM v 0 LAST", status),
		},
		whole: []load.Call{call("LRANGE v 0 -1", array)},
	},
	{
		name: "set", add: command("SADD v m:#", positive), length: "SCARD v",
		point: []load.Call{
			call("SCARD v", positive),
			call("SISMEMBER v m:#", positive),
			call("SMISMEMBER v m:# none", array),
			call("SADD v m:#", integer),
			pair("SADD v new:@", positive, "SREM v new:@", positive),
		},
		whole: []load.Call{
			call("SMEMBERS v", array),
			call("SUNIONSTORE copy v none", positive),
			call("SDIFFSTORE copy v none", positive),
		},
	},
	{
		name: "sorted set", add: command("ZADD v # m:#", positive), length: "ZCARD v",
		point: []load.Call{
			call("ZCARD v", positive),
			call("ZSCORE v m:#", bulk),
			call("ZRANK v m:#", integer),
			call("ZCOUNT v # +inf", integer),
			call("ZRANGE v 0 0 WITHSCORES", array),
			call("ZRANGE v MID MID", array),
			call("ZREVRANGE v 0 4", array),
			call("ZRANGEBYSCORE v # +inf LIMIT 0 5", array),
			pair("ZINCRBY v 3 m:#", bulk, "ZINCRBY v -3 m:#", bulk),
			pair("ZADD v # new:@", positive, "ZREM v new:@", positive),
			pair("ZADD v -1 new:@", positive, "ZREMRANGEBYSCORE v -inf -1", integer),
			pair("ZADD v -1 new:@", positive, "ZREMRANGEBYRANK v 0 0", positive),
		},
		whole: []load.Call{call("ZRANGE v 0 -1 WITHSCORES", array), call("ZRANGEBYSCORE v -inf +inf", array)},
	},
}
