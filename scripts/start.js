// One process, so that a signal sent to `npm start` reaches the server.
import "./ready.js";

process.argv.splice(2, 0, "serve");
await import("../dist/bin.js");
