package command

import "testing"

func TestHashCommands(t *testing.T) {
	playData(t, `
		HSET h z 1 a 2 z 3 => :2
		HMSET h m 4 x => -ERR wrong number of arguments for 'hmset' command
		HMSET h m 4 => +OK
		HSETNX h m 5 => :0
		HINCRBY h z 1000 => :1003
		HINCRBYFLOAT h f 0.1 => 0.1
		HINCRBYFLOAT h f 0.2 => 0.3
		HINCRBY h f 1 => -ERR hash value is not an integer
		HINCRBY h z 9223372036854775807 => -ERR increment or decrement would overflow
		HINCRBYFLOAT h f inf => -ERR value is NaN or Infinity
		HGETALL h => *8 z 1003 a 2 m 4 f 0.3
		HDEL h z f x => :2
		HSETNX h z 0 => :1
		HKEYS h => *3 a m z
		HVALS h => *3 2 4 0
		HMGET h m x => *2 4 $-1
		HGET new a => $-1
		HEXISTS h a => :1
		HLEN h => :3
		LLEN h => -WRONGTYPE...
		resp3
		HGETALL h => %3 a 2 m 4 z 0
		HDEL h a m z => :3
		EXISTS h => :0
		HGETALL h => %0
	`)
}

func TestListCommands(t *testing.T) {
	playData(t, `
		LPUSHX l a => :0
		LPUSH l c b a => :3
		RPUSHX l a a d a => :7
		EXPIRE l 10 => :1
		LRANGE l -100 100 => *7 a b c a a d a
		LRANGE l 2 1 => *0
		LINDEX l -2 => d
		LINDEX l -8 => $-1
		LINDEX l x => -ERR value is not an integer or out of range
		LINDEX new x => $-1
		LREM l -3 a => :3
		LSET l -1 e => +OK
		LSET l 4 e => -ERR index out of range
		LSET new 0 e => -ERR no such key
		LTRIM l 1 -1 => +OK
		TTL l => :10
		RPOP l 2 => *2 e c
		LPOP l 0 => *0
		LPOP l -1 => -ERR value is out of range, must be positive
		LPOP l => b
		EXISTS l => :0
		LPOP l => $-1
		LPOP l 1 => *-1
		RPUSH l a b a a => :4
		LREM l 2 a => :2
		LRANGE l 0 -1 => *2 b a
		LTRIM l 5 9 => +OK
		EXISTS l => :0
	`)
}

func TestSetCommands(t *testing.T) {
	playData(t, `
		SADD a 1 2 3 2 => :3
		SADD b 3 4 => :2
		SISMEMBER a 2 => :1
		SMISMEMBER a 4 1 => *2 :0 :1
		SUNION a b new => *4 1 2 3 4
		SINTER a b => *1 3
		SDIFF a b => *2 1 2
		SDIFF a new new new new new new new b => *2 1 2
		SET s 1 EX 10 => +OK
		SINTER new s => -WRONGTYPE...
		SUNIONSTORE s b => :2
		TTL s => :-1
		SREM s 3 9 => :1
		SCARD b => :2
		SDIFFSTORE a a b => :2
		SINTERSTORE s a b => :0
		EXISTS s => :0
		resp3
		SMEMBERS a => ~2 1 2
	`)
}

func TestSortedSetCommands(t *testing.T) {
	playData(t, `
		ZADD z 1 a 2 b 1798893436333.5525 c => :3
		ZSCORE z c => 1798893436333.5525
		ZADD z 9 a x b => -ERR value is not a valid float
		ZADD z NX CH 9 a 4 d => :1
		ZADD z GT CH 0 a 3 b => :1
		ZADD z XX LT 0 a 0 e => :0
		ZMSCORE z a b e => *3 0 3 $-1
		ZADD z INCR GT -1 a => $-1
		ZINCRBY z inf c => inf
		ZINCRBY z -inf c => -ERR resulting score is not a number (NaN)
		ZADD z NX XX 1 a => -ERR XX and NX options at the same time are not compatible
		ZADD z NX GT 1 a => -ERR GT, LT, and/or NX options at the same time are not compatible
		ZADD z INCR 1 a 1 b => -ERR INCR option supports a single increment-element pair
		ZRANK z d => :2
		ZREVRANK z d WITHSCORE => *2 :1 4
		ZRANK z e WITHSCORE => *-1
		ZPOPMAX z 2 => *4 c inf d 4
		resp3
		ZRANGE z 0 -1 WITHSCORES => *2 *2 a ,0 *2 b ,3
		ZPOPMIN z => *2 a ,0
		ZPOPMIN z 5 => *1 *2 b ,3
		EXISTS z => :0
		ZSCORE z a => _
	`)
}

func TestSortedSetRanges(t *testing.T) {
	playData(t, `
		ZADD z 1 a 2 c 2 b 3 d 4 e => :5
		ZRANGE z -2 -1 WITHSCORES => *4 d 3 e 4
		ZREVRANGE z 0 1 => *2 e d
		ZRANGE z (1 3 BYSCORE => *3 b c d
		ZRANGE z +inf (1 BYSCORE REV LIMIT 1 2 => *2 d c
		ZRANGEBYSCORE z -inf +inf LIMIT 3 -1 => *2 d e
		ZRANGEBYSCORE z -inf +inf LIMIT -1 1 => *0
		ZREVRANGEBYSCORE z (3 2 => *2 c b
		ZCOUNT z 2 2 => :2
		ZCOUNT z 4 1 => :0
		ZRANGE z 0 1 LIMIT 0 1 => -ERR syntax error, LIMIT is only supported...
		ZREVRANGE z 0 1 REV => -ERR syntax error
		ZREMRANGEBYSCORE z -inf (2 => :1
		ZREMRANGEBYRANK z -2 -2 => :1
		ZREM z b x => :1
		ZRANGE z 0 -1 => *2 c e

		ZADD x 0 a 0 b 0 c 0 d => :4
		ZRANGEBYLEX x (a [c => *2 b c
		ZREVRANGEBYLEX x + - LIMIT 1 1 => *1 c
		ZLEXCOUNT x [b (d => :2
		ZLEXCOUNT x b + => -ERR min or max not valid string range item
		ZREMRANGEBYLEX x - + => :4
		EXISTS x => :0

		SET s 1 => +OK
		ZCOUNT s x 1 => -ERR min or max is not a float
		ZCOUNT s 0 1 => -WRONGTYPE...
	`)
}
