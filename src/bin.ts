#!/usr/bin/env node
import { runCli } from "./cli/program.ts";

// Loaded only by the commands that need it, so that those which talk to a running server start fast.
await runCli(process.argv, () => import("./wardroom.ts"));
