// An HTTP service under its own load. `service.js WAY [RATE]` leaks in that way.
// The line that leaks ends in the way's name. With RATE 0 it runs flat out.
const http = require("node:http");
const { setTimeout: sleep } = require("node:timers/promises");
const zlib = require("node:zlib");

const [way, rate = 200] = process.argv.slice(2);
const addon = { exports: {} };
if (process.env.ADDON) process.dlopen(addon, process.env.ADDON);

class Session {
  constructor(id) {
    this.id = id;
    this.marks = new Array(40).fill(id);
  }
}

const kept = [];
const sessions = new Map();
// Its entries live long enough to be promoted, and then die.
const recent = new Map();
let served = 0;

function keepBuffer(body) {
  kept.push(Buffer.alloc(10000, body)); // buffer
}

function dropBuffer(body) {
  return Buffer.alloc(10000, body).length;
}

function register(n) {
  return addon.exports.register(n); // addon
}

function handle(request, response) {
  const n = ++served;
  const body = JSON.stringify(Array.from({ length: 20 }, (_, id) => ({ id, n })));
  recent.set(n, { body, at: new Date() });
  recent.delete(n - 500);
  dropBuffer(body);
  if (n % 20 === 0) zlib.gzipSync(body);
  if (way === "buffer" && n % 10 === 0) keepBuffer(body);
  if (way === "dropped" && n % 10 === 0) recent.get(n).copy = Buffer.alloc(30000, body);
  if (way === "map") sessions.set(n, new Session(n));
  if (way === "addon") register(n);
  response.end(body);
}

async function load(port) {
  const agent = new http.Agent({ keepAlive: true });
  for (let sent = 0, start = performance.now(); ; sent++) {
    await new Promise((done) => http.get({ host: "127.0.0.1", port, agent }, (it) => it.resume().on("end", done)));
    const early = rate > 0 ? start + (sent * 1000) / rate - performance.now() : 0;
    if (early > 0) await sleep(early);
  }
}

const server = http.createServer(handle).listen(0, "127.0.0.1", () => {
  load(server.address().port);
  console.log("ready");
});
// Each line asks how many requests have been served.
process.stdin.on("data", () => console.log(served)).on("end", () => process.exit());
