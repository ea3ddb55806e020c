# Drives rack-attack. The protocol is described in ../process_test.go.
require "active_support"
require "active_support/cache/redis_cache_store"
require "rack"
require "rack/attack"
require "redis"

variant, host, port, limit, seconds = ARGV
url = "redis://#{host}:#{port}"
# Rails's store would otherwise swallow errors, and give up after one second.
rails_options = { url: url, read_timeout: 30, error_handler: ->(exception:, **) { raise exception } }

Rack::Attack.cache.store = {
  "redis" => -> { Redis.new(url: url) },
  "rails-cache" => -> { ActiveSupport::Cache::RedisCacheStore.new(**rails_options) },
}.fetch(variant).call
Rack::Attack.cache.prefix = "rack-attack-#{variant}"
Rack::Attack.throttle("path", limit: Integer(limit), period: Integer(seconds), &:path)
app = Rack::MockRequest.new(Rack::Attack.new(->(_env) { [200, {}, []] }))

$stdout.sync = true
puts "ready"
$stdin.each_line do |line|
  verb, key = line.split
  if verb == "hit"
    puts({ 200 => "allowed", 429 => "denied" }.fetch(app.get("/#{key}").status))
  else
    Rack::Attack.reset!
    puts "done"
  end
end
