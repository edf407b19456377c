// What npm and pnpm run when they install a clone or a git URL.
import { existsSync } from "node:fs";

// npm also runs this when it links an installed copy into a project. That copy is built, and has no sources.
if (!existsSync("tsconfig.json")) process.exit(0);

if (process.env.npm_config_global === "true" && !existsSync("node_modules")) {
  console.error(
    "stepflow cannot be built during a global install. Run `npm pack <git URL>`, or in a clone `npm ci && npm pack`, and then install the file that it names.",
  );
  process.exit(1);
}
await import("./build.js");
