import { readFileSync } from "node:fs";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

// Each guarantee on the security page is a tag. Vitest refuses a test whose tag is not among them.
const securityPage = readFileSync(new URL("docs/security.md", import.meta.url), "utf8");
const tags = [...securityPage.matchAll(/^\| ([A-Z]\d+) \| (.+) \| \w+ \|$/gm)].map(([, name = "", description]) => ({
  name,
  description,
  // A guarantee that fails once has failed.
  retry: 0,
}));

const stores = ["test/*/**/*.test.ts"];
const apart = ["test/crash/**", "test/real/**", "test/slow/**"];
const longer = [
  "test/{a2a,acp,builder,cli,conversation,delegation,evals,examples,knowledge,matrix,memory,models,slack,surface,tools,voices,workspace}/*.test.ts",
  "test/*/commands.test.ts",
];
/** These never use the project's store, so they would only repeat themselves on PostgreSQL. */
const storeless = [
  "test/{a2a,acp,builder,gate,models}/fuzz.test.ts",
  "test/{builder/day-one,cli/starter,documents/formats,environments/environments,jobs/simulation,library/examples}.test.ts",
];
const postgres = ["test/fixtures/postgres.ts"];
const project = (name: string, test: object) => ({
  test: { name, tags, testTimeout: 30_000, hookTimeout: 60_000, ...test },
});

/** These take minutes. One that started last would leave the other workers idle. */
const longest = /(real\/install|crash\/(board|boundaries|cluster|heavy|long-work|matrix|simulation))\.test\.ts$/;

class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification) => (longest.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    maxWorkers: 2,
    sequence: { sequencer: LongestFirst },
    projects: [
      project("sqlite", { include: [...stores, "test/*.test.ts"], exclude: [...apart, ...longer], isolate: false }),
      // These run on SQLite too. They start processes or run long jobs, which would take `npm test` past two minutes.
      project("longer", { include: longer, exclude: apart, isolate: false }),
      // The same tests again, but for those at the top of test/, which touch no store.
      project("postgres", {
        include: stores,
        exclude: [...apart, ...storeless],
        isolate: false,
        globalSetup: postgres,
        provide: { store: "postgres" },
      }),
      // Each of these runs on both stores.
      project("crash", { include: ["test/crash/**/*.test.ts"], globalSetup: postgres, testTimeout: 300_000 }),
      // These need other programs: Chromium, Python, bubblewrap.
      project("real", {
        include: ["test/real/**/*.test.ts"],
        isolate: false,
        setupFiles: ["test/fixtures/close-browser.ts"],
        testTimeout: 300_000,
      }),
      project("slow", {
        // Those from test/crash run here in full, and in the crash project only in part.
        include: ["test/slow/**/*.test.ts", "test/crash/{board,boundaries,matrix,simulation,slack}.test.ts"],
        globalSetup: postgres,
        provide: { fullSize: true },
        testTimeout: 1_200_000,
        hookTimeout: 1_200_000,
      }),
    ],
  },
});
