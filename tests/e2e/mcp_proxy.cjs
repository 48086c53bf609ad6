// Adds a bearer token, which the conformance suite cannot send, and changes nothing else.
// Its arguments are the daemon's URL and the token. It prints its own URL.
const http = require("node:http");

const [url, token] = process.argv.slice(2);

const server = http.createServer((request, response) => {
  const headers = [...request.rawHeaders, "Authorization", `Bearer ${token}`];
  const options = { method: request.method, headers, agent: false };
  const forwarded = http.request(url + request.url, options, (reply) => {
    response.writeHead(reply.statusCode, reply.rawHeaders).flushHeaders();
    reply.pipe(response);
  });
  forwarded.on("error", () => response.destroy());
  response.on("close", () => forwarded.destroy());
  request.pipe(forwarded);
});

server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
