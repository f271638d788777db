// Holds objects in many ways, and then rests. Each line asks what is live after a collection.
// An argument is how many entries its map has.
class InMap {}
class InClosure {}
class InListener {}
class Garbage {}

const entries = Number(process.argv[2] ?? 200000);
const sessions = new Map();
const weakly = [];
const buffers = [];
const listeners = [];

function remember() {
  const seen = [];
  return () => seen.push(new InClosure());
}

function listen(request) {
  listeners.push(() => request);
}

const add = remember();
function fill() {
  for (let n = 0; n < entries; n++) sessions.set(`session ${n}`, new InMap());
  for (let n = 0; n < 5000; n++) (add(), weakly.push(new WeakRef(new Garbage())));
  for (let n = 0; n < 5000; n++) listen(new InListener());
  for (let n = 0; n < 100; n++) buffers.push(Buffer.alloc(100000));
}

fill();
process.stdin.on("data", () => {
  globalThis.gc();
  console.log(process.memoryUsage().heapUsed);
});
setImmediate(() => console.log("ready"));
