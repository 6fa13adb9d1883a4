openapi: 3.1.0
info:
  title: retryd admin API
  version: "1"
  description: >
    Writes need Content-Type application/json (415). A Host that is neither an IP address nor
    localhost, or a foreign Origin, gets 403. A request may have a body of up to 1 MiB. With
    admin.token_file set, everything but /healthz needs that token (401), and any Host will do with it.
security: [{}, {token: []}]
servers:
  - url: http://127.0.0.1:7388
paths:
  /healthz:
    get:
      summary: Liveness
      responses:
        "200": {description: The event loop is running., content: {text/plain: {}}}
  /metrics:
    get:
      summary: Prometheus metrics
      responses:
        "200": {description: The text format., content: {text/plain: {}}}
  /api/v1/status:
    get:
      summary: Totals, ports, and the figures behind the dashboard's charts
      responses:
        "200": {description: The status., content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        4XX: &error
          description: What was wrong.
          content:
            application/json:
              schema: {type: object, required: [error], additionalProperties: false, properties: {error: {type: string}}}
  /api/v1/upstreams:
    get:
      summary: Each breaker; tripped and forced ones first, then the most recently used
      parameters:
        - {name: limit, in: query, schema: {type: integer, default: 1000, maximum: 100000}}
      responses:
        "200":
          description: The list.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Upstream"}}}}
        4XX: *error
  /api/v1/upstreams/{upstream}/breaker:
    put:
      summary: Force an upstream's breakers, even before its first request; auto closes them
      parameters:
        - {name: upstream, in: path, required: true, description: "HOST:PORT", schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [mode]
              properties:
                mode: {enum: [open, closed, auto]}
                scope: {description: "If given, only the breaker with this scope; null is the common one.", type: [string, "null"]}
      responses:
        "200": {description: The result., content: {application/json: {schema: {$ref: "#/components/schemas/Upstream"}}}}
        4XX: *error
  /api/v1/requests:
    get:
      summary: The last 1,000 access records, newest first
      parameters:
        - &by_upstream {name: upstream, in: query, description: "HOST or HOST:PORT", schema: {type: string}}
        - &by_outcome {name: outcome, in: query, description: "One, or several between commas.", schema: {type: string}}
        - &by_shard {name: shard, in: query, schema: {type: string}}
        - &by_words {name: q, in: query, description: "Words, all of which must be found. Each is an id, a status, a method, a shard, or a part of the URL, the request id or the trace id. The list also searches recorded queries and bodies.", schema: {type: string, maxLength: 2048}}
        - &by_failure {name: failed, in: query, description: "Whether the app got an error, even one that retryd does not retry.", schema: {type: boolean}}
        - &by_match {name: match, in: query, description: "A pattern as for a route, or a URL. Query values need the recording.", schema: {type: string, maxLength: 8192}}
        - &by_method {name: method, in: query, schema: {type: string}}
        - &by_status {name: status, in: query, schema: {type: integer}}
        - &by_body {name: body, in: query, description: "A text in the recorded body of the request.", schema: {type: string, maxLength: 1024}}
        - {name: unkept, in: query, description: "If true, only the requests whose body the recording lacks, which no search of bodies can find.", schema: {type: boolean}}
        - {name: limit, in: query, schema: {type: integer, maximum: 1000}}
      responses:
        "200":
          description: The list.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Record"}}}}
        4XX: *error
  /api/v1/requests/{id}:
    get:
      summary: One access record, with its HAR entry if it was recorded and the caller may read that
      parameters:
        - {name: id, in: path, required: true, schema: {type: integer}}
      responses:
        "200": {description: The record., content: {application/json: {schema: {$ref: "#/components/schemas/Record"}}}}
        4XX: *error
  /api/v1/events:
    get:
      summary: Access records as they end
      description: >
        The data of each unnamed event is a Record. A viewer that falls behind, or traffic above
        5,000 requests a second, gives an event named missed, whose data is how many were left out.
      parameters: [*by_upstream, *by_outcome, *by_shard, *by_words, *by_failure]
      responses:
        "200": {description: Server-sent events., content: {text/event-stream: {}}}
        4XX: *error
  /api/v1/faults:
    get:
      summary: The fault rules, in the order in which they are tried
      description: With the rig off, this and the other rig routes but reset answer 409.
      parameters: [*by_shard]
      responses:
        "200":
          description: The list.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Fault"}}}}
        4XX: *error
    post:
      summary: Add a fault, or replace the one of that name
      requestBody: {content: &fault {application/json: {schema: {$ref: "#/components/schemas/Fault"}}}}
      responses:
        "201": {description: The fault., content: *fault}
        4XX: *error
    delete:
      summary: Remove the fault that the body names, as a browser must if the name is only dots
      parameters: [*by_shard]
      requestBody: {content: {application/json: {schema: {type: object, required: [name]}}}}
      responses:
        "200": {description: The fault as it was., content: *fault}
        4XX: *error
  /api/v1/faults/{name}:
    delete:
      summary: Remove a fault
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
        - *by_shard
      responses:
        "200": {description: The fault as it was., content: *fault}
        4XX: *error
  /api/v1/network:
    get:
      summary: The simulated networks
      responses:
        "200": &networks
          description: The one set last, with all that are active and the names that there are.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Network"
                unevaluatedProperties: false
                properties:
                  active: {type: array, items: {$ref: "#/components/schemas/Network"}}
                  profiles: {type: array, items: {type: string}}
        4XX: *error
    put:
      summary: Switch a network; the profile none clears those that agree with the other members
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Network"}}}}
      responses:
        "200": *networks
        4XX: *error
  /api/v1/audit:
    get:
      summary: Mistakes in the app's own retries
      parameters: [*by_shard]
      responses:
        "200": {description: The report., content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}}}
        4XX: *error
  /api/v1/har:
    get:
      summary: What rig.record has kept
      parameters: [*by_shard, *by_match, *by_method, *by_status, *by_body]
      responses:
        "200": {description: A HAR 1.2 file., content: {application/json: {schema: {type: object, required: [log]}}}}
        4XX: *error
  /api/v1/emulator:
    put:
      summary: Take 10.0.2.2 for this machine, as an Android emulator means it
      responses: &done
        "200":
          description: Done.
          content:
            application/json:
              schema: {type: object, properties: {ok: {type: boolean}}}
    delete:
      summary: Take it back
      responses: *done
  /api/v1/shards:
    post:
      summary: Give a shard a port of its own; asking again gives the same port
      requestBody: {content: {application/json: {schema: {type: object, required: [name], properties: {name: {type: string}}}}}}
      responses:
        "201":
          description: The proxy URL whose traffic is that shard's.
          content: {application/json: {schema: {type: object, required: [name, proxy], properties: {name: {type: string}, proxy: {type: string}}}}}
        4XX: *error
  /api/v1/shards/{name}:
    delete:
      summary: Close a shard's port, and reset the shard
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: It is done., content: {application/json: {schema: {type: object}}}}
        4XX: *error
  /api/v1/reset:
    post:
      summary: Back to the file's faults and network; clears breakers, budgets, history, audit and recording
      parameters: [*by_shard]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                keep_rules: {description: Faults and networks stay., type: boolean}
                retries: {description: "False turns retryd's own off, until the next reset. Not for one shard.", type: boolean}
      responses:
        "200": {description: Done., content: {application/json: {schema: {const: {ok: true}}}}}
        4XX: *error
  /api/v1/reload:
    post:
      summary: Read the configuration again; all of it takes effect, or none (400)
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties:
                  ok: {const: true}
                  file: {type: [string, "null"]}
                  change_count: {type: integer}
                  changes: {description: The first 100., type: array, items: {type: string}}
                  warnings: {type: array, items: {type: string}}
        4XX: *error
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  schemas:
    Outcome: {enum: [ok, recovered, failed, rejected, cancelled]}
    Status:
      type: object
      additionalProperties: false
      required: [version, uptime_ms, proxy, listeners, totals]
      properties:
        version: &text {type: string}
        uptime_ms: &count {type: integer, minimum: 0}
        rig: {type: boolean}
        connections: *count
        active_requests: *count
        bounds:
          description: By name, as in the metric retryd_bound_used.
          type: object
          additionalProperties:
            type: object
            additionalProperties: false
            required: [used, limit]
            properties: {used: *count, limit: *count}
        proxy: &texts {type: array, items: *text}
        ca_dir: &optional_text {type: [string, "null"]}
        ca_certificate: *optional_text
        causes:
          description: Why requests have not ended well; the five most frequent.
          type: array
          items: {type: object, additionalProperties: false, properties: {count: *count, text: *text, advice: *optional_text}}
        suggestions:
          description: Up to five snippets for the configuration, for what has happened more than once.
          type: array
          items: {type: object, additionalProperties: false, properties: {count: *count, example: *text, advice: *text, ini: *text, may_repeat_write: {const: false}}}
        resets: *count
        seed: *count
        shards: *texts
        retries_are_off: {type: boolean}
        replay: *optional_text
        recording: {type: [object, "null"], additionalProperties: false, properties: {entries: *count, bytes: *count, dropped: *count}}
        listeners:
          type: array
          items: {type: object, additionalProperties: false, properties: {name: *text, listen: *texts, upstream: *optional_text}}
        totals:
          type: object
          additionalProperties: false
          properties: {requests: *count, retries: *count, ok: *count, recovered: *count, failed: *count, rejected: *count, cancelled: *count, gave_up_waiting: *count, error_answers: *count}
        seconds:
          description: The last two minutes, oldest first.
          type: array
          items: {type: object, additionalProperties: false, properties: {requests: *count, retries: *count, failed: *count}}
        delays:
          description: Waits before a retry. The last bucket has no bound.
          type: array
          items: {type: object, additionalProperties: false, properties: {up_to_ms: &optional_count {type: [integer, "null"]}, count: *count}}
        reasons: {description: Each Retryd-Reason in words., type: object, additionalProperties: *text}
    Upstream:
      type: object
      additionalProperties: false
      required: [upstream, scope, state, mode, probe_in_ms, requests]
      properties:
        upstream: *text
        scope: *optional_text
        state: {enum: [closed, open, half_open]}
        mode: {enum: [auto, open, closed]}
        probe_in_ms: *optional_count
        failures_in_a_row: *count
        waiting: *count
        requests: *count
        recovered: *count
        failed: *count
        gave_up_waiting: *count
        retries: *count
        endpoint: {description: Whether the row is an endpoint's., type: boolean}
        p50_ms: *optional_count
        p99_ms: *optional_count
        pace:
          description: The sums of the queues of retry.pace that hold requests back.
          type: [object, "null"]
          additionalProperties: false
          properties: {queues: *count, per_second: {type: number}, waiting: *count}
    Record:
      description: The fields are explained in monitoring.md.
      type: object
      additionalProperties: false
      required: [time, id, method, url, upstream, route, status, outcome, reason, duration_ms, attempts]
      properties:
        entry: {description: Only when one request is asked for., type: object}
        time: {type: string, format: date-time}
        id: *count
        method: *optional_text
        url: *optional_text
        upstream: *optional_text
        route: *optional_text
        listener: *optional_text
        client: {type: string}
        request_id: *optional_text
        traceparent: *optional_text
        protocol: {enum: [null, HTTP/1.0, HTTP/1.1, HTTP/2]}
        status: *optional_count
        grpc_status: *count
        outcome: {$ref: "#/components/schemas/Outcome"}
        reason: {enum: [null, exhausted, deadline, budget, breaker_open, unsafe_method, body_too_large, retry_after_too_long, permanent_error]}
        gave_up_waiting: {const: true}
        stale: {const: true}
        shard: *text
        advice: *text
        last_wait: &cause {enum: [backoff, retry_after, breaker, connect, pace]}
        detail: *optional_text
        injected: *text
        duration_ms: *count
        attempt_count: *count
        attempts:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [kind, start_ms, duration_ms, delay_ms]
            properties:
              kind: {enum: [first, retry, hedge, resume, fallback]}
              status: *count
              grpc_status: *count
              error: *text
              injected: *text
              start_ms: *count
              duration_ms: *count
              delay_ms: *count
              delay_cause: *cause
    Fault:
      description: The keys of a fault section, with values written as in the file.
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: *text
        ahead: {description: It is tried before all others., type: boolean}
        action: *optional_text
        sequence: *optional_text
        endpoint: *optional_text
        when_header: *optional_text
        when_query: *optional_text
        when_body: *optional_text
        operation: *optional_text
        call: *optional_text
        after: *count
        shard: *optional_text
        body: {description: Text; anything else stands for its JSON.}
        body_file: {description: "For the daemon's own user, or with the token.", type: [string, "null"]}
        header: {type: [array, string]}
        match: *optional_text
        methods: *optional_text
        listener: *optional_text
        side: &side {enum: [upstream, client]}
        retry_after: *optional_text
        first: *optional_count
        rate: *text
        for: *optional_text
        hits: {type: integer, readOnly: true}
        hidden_by: {description: The fault that takes all of its requests first., type: [string, "null"], readOnly: true}
        active: {type: boolean, readOnly: true}
    Network:
      type: object
      required: [profile]
      properties:
        profile: *text
        side: *side
        listener: *optional_text
        match: *optional_text
        shard: *optional_text
        phase: {type: string, readOnly: true}
        next_in_ms: {type: [integer, "null"], readOnly: true}
    Audit:
      type: object
      additionalProperties: false
      required: [findings]
      properties:
        requests: *count
        retries: *count
        unlisted: *count
        rules: *texts
        endpoints:
          description: The kinds of call that were seen, each with its first URL.
          type: array
          items:
            type: object
            additionalProperties: false
            properties:
              call: *text
              method: *text
              url: *text
              upstream: *text
              endpoint: *text
              operation: *text
              calls: *count
              writes: {description: "Writes that reached the server and were not refused, but for repeats with the same key.", type: integer}
              shared_keys: {description: Those writes whose key had been to the same path at another host., type: integer}
              echoes: {description: "The other writes whose path and body had been sent before, whatever the host and the query.", type: integer}
              repeats: {description: "Those writes, or calls that are no writes, that were the same as an earlier one.", type: integer}
              client_resends: {description: Its client library sends a request again by itself after a reset., type: boolean}
        findings:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [rule, url, evidence, fix]
            properties: {rule: *text, method: *text, url: *text, listener: *optional_text, shard: *text, time: *text, evidence: *text, fix: *text, count: *count}
