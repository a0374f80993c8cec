-- Prints a run's totals as JSON. Without request(), wrk calls no Lua for a request.
function done(summary, latency)
    local errors = summary.errors
    io.write(string.format(
        '{"requests": %d, "refused": %d, "errors": %d, "seconds": %f, "p50_us": %d, "p99_us": %d}\n',
        summary.requests, errors.status, errors.connect + errors.read + errors.write,
        summary.duration / 1e6, latency:percentile(50), latency:percentile(99)))
end

-- `wrk … -- COUNT FIRST` takes turns among the keys key-0 to key-(COUNT-1), out of their order.
function init(arguments)
    local count = tonumber(arguments[1])
    if not count then
        return
    end
    local before, after = wrk.format(nil, nil, {["Host"] = "localhost", ["X-API-Key"] = "key-#"})
        :match("(.*)#(.*)")
    local turn = tonumber(arguments[2])
    request = function()
        turn = (turn + 7919) % count
        return before .. turn .. after
    end
end
