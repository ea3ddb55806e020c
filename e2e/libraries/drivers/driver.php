<?php
// Drives Laravel's limiters. The protocol is described in ../process_test.go.

use Illuminate\Cache\{RateLimiter, RedisStore, Repository};
use Illuminate\Redis\{Limiters\DurationLimiter, RedisManager};

error_reporting(E_ALL & ~E_DEPRECATED);
require 'Illuminate/Cache/autoload.php';
require 'Illuminate/Redis/autoload.php';

[, $variant, $host, $port, $limit, $seconds] = $argv;
// A Laravel application keeps its cache in database 1.
$redis = new RedisManager(null, 'phpredis', [
    'default' => ['host' => $host, 'port' => $port],
    'cache' => ['host' => $host, 'port' => $port, 'database' => 1],
]);
$limiter = new RateLimiter(new Repository(new RedisStore($redis, 'laravel', 'cache')));
$throttle = fn (string $key) => new DurationLimiter($redis->connection(), $key, (int) $limit, (int) $seconds);

[$hit, $reset] = match ($variant) {
    'rate-limiter' => [
        fn (string $key) => $limiter->attempt($key, (int) $limit, fn () => true, (int) $seconds),
        fn (string $key) => $limiter->clear($key),
    ],
    'redis-throttle' => [
        fn (string $key) => $throttle($key)->acquire(),
        fn (string $key) => $throttle($key)->clear(),
    ],
};

echo "ready\n";
while ([$verb, $key] = fscanf(STDIN, '%s %s')) {
    if ($verb === 'hit') {
        echo $hit($key) ? "allowed\n" : "denied\n";
    } else {
        $reset($key);
        echo "done\n";
    }
}
