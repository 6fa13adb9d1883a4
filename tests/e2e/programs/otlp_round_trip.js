// Reads OTLP's JSON, passes it through OpenTelemetry's own protobuf definitions, and prints what is left.
const root = require("@opentelemetry/otlp-transformer/build/src/generated/root");

const type = root.opentelemetry.proto.collector.trace.v1.ExportTraceServiceRequest;
// OTLP writes ids in hex, where protobuf's JSON has base64.
const recode = (from, to) => (key, value) => (key.endsWith("Id") ? Buffer.from(value, from).toString(to) : value);
const sent = JSON.parse(require("fs").readFileSync(0, "utf8"), recode("hex", "base64"));
const decoded = type.decode(type.encode(type.fromObject(sent)).finish());
console.log(JSON.stringify(type.toObject(decoded, { longs: String, bytes: String }), recode("base64", "hex")));
