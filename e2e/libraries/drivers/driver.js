// Drives the Node.js libraries. The protocol is described in ../process_test.go.
// Each variant imports only its own packages, to start quickly.
import { once } from "node:events";
import { createInterface } from "node:readline";

const [variant, host, ...numbers] = process.argv.slice(2);
const [port, limit, seconds] = numbers.map(Number);
const milliseconds = seconds * 1000;

async function ioredis() {
  const { default: Redis } = await import("ioredis");
  const client = new Redis({ host, port });
  await once(client, "ready");
  return client;
}

async function nodeRedis() {
  const { createClient } = await import("redis");
  return createClient({ socket: { host, port } }).connect();
}

function allowedByStatus(status) {
  if (status !== 200 && status !== 429) throw new Error(`HTTP status ${status}`);
  return status === 200;
}

async function flexible(className, options) {
  const { default: library } = await import("rate-limiter-flexible");
  const limiter = new library[className]({ points: limit, duration: seconds, ...options });
  // A denial and a failure both reject; only the failure is an Error.
  const denied = (rejection) => (rejection instanceof Error ? Promise.reject(rejection) : false);
  return {
    hit: (key) => limiter.consume(key).then(() => true, denied),
    reset: (key) => limiter.delete(key),
  };
}

async function expressRateLimit(sendCommand) {
  const { default: express } = await import("express");
  const { rateLimit } = await import("express-rate-limit");
  const { RedisStore } = await import("rate-limit-redis");
  const limiter = rateLimit({
    limit,
    windowMs: milliseconds,
    store: new RedisStore({ sendCommand }),
    keyGenerator: (request) => request.params.key,
  });
  const server = express()
    .get("/:key", limiter, (_, response) => response.end())
    .listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    hit: async (key) => allowedByStatus((await fetch(`${url}/${key}`, { method: "HEAD" })).status),
    reset: (key) => limiter.resetKey(key),
  };
}

async function rolling(className, client) {
  const library = await import("rolling-rate-limiter");
  const limiter = new library[className]({
    client,
    namespace: "rolling:",
    interval: milliseconds,
    maxInInterval: limit,
  });
  return { hit: async (key) => !(await limiter.limit(key)), reset: (key) => limiter.clear(key) };
}

const variants = {
  "flexible-ioredis": async () => flexible("RateLimiterRedis", { storeClient: await ioredis() }),
  "flexible-node-redis": async () =>
    flexible("RateLimiterRedis", { storeClient: await nodeRedis(), useRedisPackage: true }),
  "flexible-non-atomic": async () => flexible("RateLimiterRedisNonAtomic", { storeClient: await ioredis() }),
  "rolling-ioredis": async () => rolling("IORedisRateLimiter", await ioredis()),
  "rolling-node-redis": async () => rolling("NodeRedisRateLimiter", await nodeRedis()),

  // ioredis routes only the commands in its own table, which has scripts but not CL.THROTTLE.
  async "ioredis-cluster"() {
    const { Cluster } = await import("ioredis");
    const storeClient = new Cluster([{ host, port }], { slotsRefreshTimeout: 30_000 });
    await once(storeClient, "ready");
    return flexible("RateLimiterRedis", { storeClient });
  },

  async "node-redis-cluster"() {
    const { createCluster } = await import("redis");
    const client = await createCluster({ rootNodes: [{ socket: { host, port } }] }).connect();
    const rate = [limit - 1, limit, seconds].map(String);
    return {
      hit: async (key) => (await client.sendCommand(key, false, ["CL.THROTTLE", key, ...rate]))[0] === 0,
      reset: (key) => client.del(key),
    };
  },

  async "express-ioredis"() {
    const client = await ioredis();
    return expressRateLimit((...args) => client.call(...args));
  },

  async "express-node-redis"() {
    const client = await nodeRedis();
    return expressRateLimit((...args) => client.sendCommand(args));
  },

  async fastify() {
    const app = (await import("fastify")).default();
    await app.register(import("@fastify/rate-limit"), {
      max: limit,
      timeWindow: milliseconds,
      redis: await ioredis(),
      keyGenerator: (request) => request.params.key,
    });
    await app.get("/:key", () => "").ready();
    return { hit: async (key) => allowedByStatus((await app.inject(`/${key}`)).statusCode) };
  },

  async nest() {
    const { ThrottlerStorageRedisService } = await import("@nest-lab/throttler-storage-redis");
    const storage = new ThrottlerStorageRedisService(await ioredis());
    return {
      hit: async (key) => !(await storage.increment(key, milliseconds, limit, milliseconds, "default")).isBlocked,
    };
  },

  async "async-ratelimiter"() {
    const { default: Limiter } = await import("async-ratelimiter");
    const limiter = new Limiter({ db: await ioredis(), max: limit, duration: milliseconds });
    return { hit: async (id) => (await limiter.get({ id })).remaining > 0 };
  },

  async "redis-gcra"() {
    const { default: gcra } = await import("redis-gcra");
    const limiter = gcra({ redis: await ioredis(), burst: limit, rate: limit, period: milliseconds });
    return {
      hit: async (key) => !(await limiter.limit({ key })).limited,
      reset: (key) => limiter.reset({ key }),
    };
  },
};

const { hit, reset } = await variants[variant]();
console.log(reset ? "ready" : "ready without reset");
for await (const line of createInterface({ input: process.stdin })) {
  const [verb, key] = line.split(" ");
  if (verb === "hit") {
    console.log((await hit(key)) ? "allowed" : "denied");
  } else {
    await reset(key);
    console.log("done");
  }
}
process.exit();
