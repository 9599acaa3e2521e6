// Speaks HTTP/1.1 and HTTP/2, and answers 401 unless a request carries the token.
const { spawn } = require("child_process");
const crypto = require("crypto");
const fs = require("fs");
const http2 = require("http2");

const token = fs.readFileSync("token", "utf8");

function hasToken({ headers }) {
  const [scheme, value] = (headers.authorization || "").split(" ");
  const given = scheme === "Basic" ? Buffer.from(value, "base64").toString().split(":")[1] : value;
  return (given || headers["x-api-key"]) === token;
}

function gitBackend(request, response) {
  const [path, query = ""] = request.url.split("?");
  const backend = spawn("git", ["http-backend"], {
    env: {
      ...process.env,
      GIT_PROJECT_ROOT: process.cwd(),
      GIT_HTTP_EXPORT_ALL: "1",
      REMOTE_USER: "dev",
      PATH_INFO: path,
      QUERY_STRING: query,
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers["content-type"] || "",
      HTTP_CONTENT_ENCODING: request.headers["content-encoding"] || "",
      GIT_PROTOCOL: request.headers["git-protocol"] || "",
    },
  });
  request.pipe(backend.stdin).on("error", () => {});
  const chunks = [];
  backend.stdout.on("data", (chunk) => chunks.push(chunk));
  backend.on("close", () => {
    const output = Buffer.concat(chunks);
    const end = output.indexOf("\r\n\r\n");
    const lines = output.subarray(0, end).toString().split("\r\n");
    const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
    response.writeHead(parseInt(Status), headers).end(output.subarray(end + 4));
  });
}

let stream;

const options = { key: fs.readFileSync("api.key"), cert: fs.readFileSync("api.pem"), allowHTTP1: true };
const server = http2.createSecureServer(options, (request, response) => {
  if (!hasToken(request)) {
    response.writeHead(401, { "www-authenticate": 'Basic realm="test"' }).end();
  } else if (request.url.startsWith("/shop.git/")) {
    gitBackend(request, response);
  } else if (request.url.startsWith("/go/")) {
    fs.readFile("." + decodeURIComponent(request.url), (error, file) => response.writeHead(error ? 404 : 200).end(file));
  } else if (request.url === "/v1/chat/completions") {
    const content = JSON.stringify({ reason: "It seeds.", entry: "Never seed data", decision: "block" });
    request.resume().on("end", () => response.end(JSON.stringify({ choices: [{ finish_reason: "stop", message: { content } }] })));
  } else if (request.url === "/digest") {
    const digest = crypto.createHash("sha256");
    request.on("data", (chunk) => digest.update(chunk)).on("end", () => response.end(digest.digest("hex") + "\n"));
  } else if (request.url === "/stream") {
    // It stays open until the client shows that it has the first line.
    stream = response;
    response.write("first\n");
  } else if (request.url === "/finish") {
    stream.end("second\n");
    response.end();
  } else {
    response.end(`hello over ${request.httpVersion}\n`);
  }
});
server.on("upgrade", (request, socket) => {
  if (!hasToken(request)) return socket.end("HTTP/1.1 401 Unauthorized\r\n\r\n");
  socket.write("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
  socket.on("error", () => {}).pipe(socket);
});
server.listen(process.env.PORT, "127.0.0.1");
