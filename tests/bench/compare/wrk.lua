-- Asks for the targets that follow "--" in turn, and ends with one line of JSON.
function init(targets)
    local requests = {}
    for index, target in ipairs(targets) do
        wrk.headers["Host"] = target:match("^https?://([^/]+)") or wrk.headers["Host"]
        wrk.path = target
        requests[index] = wrk.format()
    end
    -- wrk is faster without this function, and repeats wrk.path.
    if #requests > 1 then
        local turn = 0
        function request()
            turn = turn % #requests + 1
            return requests[turn]
        end
    end
end

function done(summary, latency)
    local errors = summary.errors
    print(string.format(
        '{"requests": %d, "bytes": %d, "duration_us": %d, "p50_us": %d, "p99_us": %d, ' ..
        '"errors": {"connect": %d, "read": %d, "write": %d, "status": %d, "timeout": %d}}',
        summary.requests, summary.bytes, summary.duration, latency:percentile(50), latency:percentile(99),
        errors.connect, errors.read, errors.write, errors.status, errors.timeout))
end
