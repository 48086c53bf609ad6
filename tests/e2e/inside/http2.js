// Usage: node http2.js ORIGIN HEADERS...
// Sends a request for each JSON object of headers, all on one connection, and prints the statuses.
const http2 = require("node:http2");

const [origin, ...requests] = process.argv.slice(2);
const session = http2.connect(origin, { servername: new URL(origin).hostname });

function statusOf({ body, ...headers }) {
  return new Promise((resolve) => {
    const stream = session.request(headers, { endStream: body === undefined });
    let status = 0;
    stream.on("response", (reply) => (status = reply[":status"]));
    stream.on("error", () => {});
    stream.on("close", () => resolve(status));
    stream.resume().end(body);
  });
}

Promise.all(requests.map((text) => statusOf(JSON.parse(text)))).then((statuses) => {
  console.log(JSON.stringify(statuses));
  session.close();
});
